"""Input past a limit is refused, under caps on memory and processor time, and the message gives the limit."""

import contextlib
import gzip
import sqlite3

from caps import cap
from harness import main
from importing import ImportCase

NCU = "ID,Process ID,Kernel Name,Metric Name,Metric Value\n"
LOG = "".join(f"globalcyclecount: {500 * n}\nglobalinsncount: {1000 * n}\nglobaltotinsncount: 0\n" for n in (1, 2, 3))


def lines(form, count):
    return "".join(form.format(n=n, few=n % 8000) + "\n" for n in range(1, count + 1))


def sniper_database(cores, statistics):
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"""CREATE TABLE names (nameid INTEGER, objectname TEXT, metricname TEXT);
            CREATE TABLE prefixes (prefixid, prefixname); INSERT INTO prefixes VALUES (1, 'stop');
            CREATE TABLE "values" (prefixid, nameid, core, value); INSERT INTO "values" VALUES (1, 1, {cores - 1}, 1)""")
        db.executemany("INSERT INTO names VALUES (?1, 'core', 'm' || ?1)", [(n,) for n in range(statistics)])
        return db.serialize()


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
            ("".join(f"CPU{cpu},5,,e{n},1000000,100.00,,\n" for n in range(1025) for cpu in range(1024)), "1048576 of their counts by place"),
            ("address,operation,size\n0x10,R,4097\n", "4096"),
            ("".join(f" | Core {n}" for n in range(4097)) + "\nCycles" + " | 1" * 4097 + "\n", "more than 4096 cores"),
            (f'Statistic,Value\ncore.instructions,"{[1] * 4097}"\n', "more than 4096 cores"),
            (sniper_database(4097, 1), "more than 4096 cores"),
            (sniper_database(4096, 1025), "more than 4194304 statistics times cores"),
            (gzip.compress(LOG.encode()) + gzip.compress(b"1" * 2**20) * 4096, "line 9 is a line, record or document of over 256 MiB"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.load(content, status=1, preexec_fn=cap).stderr)
                self.assertEqual([path.name for path in self.dir.iterdir()], ["input"])

    def test_the_line_that_passes_a_limit_is_named(self):
        for name, content, message in [("perf.csv", lines("1,,event{n},1,100.00,,", 8193), "perf.csv:8193.*8192 events"),
                                       ("trace.csv", "address,operation,size\n0x10,R,4097\n", "trace.csv:2.*4096")]:
            with self.subTest(message):
                self.assertRegex(self.load(content, name=name, status=1, preexec_fn=cap).stderr, message)

    def test_a_log_ends_at_a_limit(self):
        for rest, message in [(lines("tag{n}: 1", 8192), "first 8192 tags"), ("wide:" + " 1" * (2**24 + 1) + "\n", f"{2**24} numbers"),
                              ("globalcyclecount: 1000000000000001\n", f"from 0 to {10**15}")]:
            with self.subTest(message):
                self.load(LOG + rest + LOG, preexec_fn=cap)
                self.assertIn(message, self.report("run.mlens")["gaps"][0]["reason"])

    def test_only_the_first_damaged_lines_are_named(self):
        run = self.read("5,,e,1000000,100.00,,\n" + lines("x,,cycles,1000000,100.00,,", 25))
        self.assertEqual((len(run["gaps"]), run["gaps"][-1]["count"]), (11, 15))


if __name__ == "__main__":
    main()
