import re
import shutil
import subprocess
import unittest

import harness
from pages import verbs


def options_in(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M))


class Help(harness.Case):
    def test_every_verb_has_an_example_of_itself(self):
        self.assertIn("record", verbs())
        for verb in verbs():
            page = self.memlens(verb, "--help").stdout
            self.assertRegex(page, rf"Example:\n  .*memlens {verb}")
            self.assertEqual(self.memlens("help", verb).stdout, page)

    def test_pages_fit_the_terminal_and_lose_no_word(self):
        for verb in verbs():
            narrow = self.memlens("help", verb, env={"COLUMNS": "80"}).stdout
            self.assertLessEqual(max(map(len, narrow.splitlines())), 80, verb)
            self.assertEqual(narrow.split(), self.memlens("help", verb, env={"COLUMNS": "999"}).stdout.split())

    def test_one_profilers_page(self):
        whole = self.memlens("help", "record").stdout
        self.assertEqual(whole.count("--wait-for-start"), 1)
        page = self.memlens("record", "-p", "gpu-stalls", "--help").stdout
        self.assertEqual(page, self.memlens("help", "gpu-stalls").stdout)
        self.assertEqual(options_in(page) & {"--output", "--period", "--kernel", "--reuse"}, {"--output", "--period", "--kernel"})

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_the_manual_page_has_every_option_of_every_verb(self):
        source = harness.PREFIX / "share/man/man1/memlens.1"
        done = subprocess.run(["groff", "-man", "-Tutf8", "-P-cbou", "-ww", source], capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        sections = dict(re.findall(r"^   memlens (\w+) \[options\].*\n((?:\n|    .*\n)*)", done.stdout, re.M))
        self.assertEqual(list(sections), verbs())
        for verb, section in sections.items():
            page = self.memlens("help", verb).stdout
            self.assertLessEqual(options_in(page) - {"--help"}, options_in(section), verb)
            self.assertIn(" ".join(page.split("Example:")[1].split()), " ".join(section.split()))

    def test_version(self):
        self.assertRegex(self.memlens("--version").stdout, r"^memlens \d+\.\d+\.\d+\n$")

    def test_mistakes_are_named(self):
        for words, message in {
            "recrod": "unknown verb 'recrod' (did you mean record?)",
            "/bin/true": "memlens record -- /bin/true",
            "app.mlens": "memlens report app.mlens",
            "report --nope x": "unknown option --nope;",
            "report --formt=csv x": "unknown option --formt (did you mean --format?)",
            "report x -zq": "unknown option -z;",
            "record --li 5 true": "--li could be any of --line-size, --limit;",
            "record --quiet=1 true": "--quiet takes no value",
            "report x --by": "--by needs a value",
            "report x --top 1.5e0": "--top takes a whole number",
            "report x --top 1e30": "--top takes a whole number",
        }.items():
            self.assertIn(message, self.memlens(*words.split(), status=2).stderr)
        self.assertIn("x.mlens: No such file", self.memlens("report", "x.mlens", status=1).stderr)

    def test_a_number_may_have_an_exponent(self):
        self.memlens("record", "-p", "cpu-memory", "--limit", "2.5e3", "true")
        self.assertEqual(self.report("true.mlens")["totals"]["instructions"], 2500)

    def test_a_run_without_a_trace_says_how_to_get_one(self):
        self.memlens("record", "-p", "cpu-memory", "true")
        for verb in "trace", "simulate":
            self.assertIn("record with --trace", self.memlens(verb, "true.mlens", status=1).stderr)


if __name__ == "__main__":
    harness.main()
