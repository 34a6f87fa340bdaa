import re

import harness


class Help(harness.Case):
    def test_every_verb_has_an_example_of_itself(self):
        verbs = re.findall(r"^  ([a-z]+)  +\S", self.memlens("--help").stdout, re.M)
        self.assertIn("record", verbs)
        for verb in verbs:
            self.assertRegex(self.memlens(verb, "--help").stdout, rf"Example:\n  .*memlens {verb}")

    def test_version(self):
        self.assertRegex(self.memlens("--version").stdout, r"^memlens \d+\.\d+\.\d+\n$")

    def test_mistakes_are_named(self):
        self.assertIn("unknown verb 'recrod'", self.memlens("recrod", status=2).stderr)
        self.assertIn("unknown option --nope", self.memlens("report", "--nope", "x", status=2).stderr)
        self.assertIn("--by needs a value", self.memlens("report", "x", "--by", status=2).stderr)
        self.assertIn("x.mlens: No such file", self.memlens("report", "x.mlens", status=1).stderr)


if __name__ == "__main__":
    harness.main()
