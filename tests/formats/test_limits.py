"""Input past a limit is refused, and the message gives the limit."""

import gzip

from harness import main
from importing import ImportCase

NCU = "ID,Process ID,Kernel Name,Metric Name,Metric Value\n"


def lines(form, count):
    return "".join(form.format(n=n, few=n % 8000) + "\n" for n in range(1, count + 1))


class Limits(ImportCase):
    def test_each_limit_is_named(self):
        for content, message in [
            (b"".join([gzip.compress(b"address,op\n0x1,R\n"), *[gzip.compress(b"a" * 2**20)] * 258]), "line 2 is a line, record or document of over 256 MiB"),
            ('{"exp_name": "", "total_reads": ' + "[" * 5000, "depth"),
            ('{"exp_name": "", "total_reads": 1}' + " " * 2**23, "over 8 MiB"),
            (NCU + lines("0,1,k,a__{n}.sum,1", 16385), "more than 16384 different metrics"),
            (NCU + lines("{n},1,k,a__{few}.sum,1", 7000), "metrics in common"),
            (lines("5,,e{n},1000000,100.00,,", 8200), "8192 events"),
            (lines("1.000000001,5,,e,1000000,100.00,,", 1025), "e is counted more than 1024 times"),
            (lines("{n}.000000001,5,,e{few},1000000,100.00,,", 5000), "events in common"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.load(content, status=1).stderr)
                self.assertEqual([path.name for path in self.dir.iterdir()], ["input"])

    def test_only_the_first_damaged_lines_are_named(self):
        run = self.read("5,,e,1000000,100.00,,\n" + lines("x,,cycles,1000000,100.00,,", 25))
        self.assertEqual((len(run["gaps"]), run["gaps"][-1]["count"]), (11, 15))


if __name__ == "__main__":
    main()
