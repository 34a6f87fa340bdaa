"""The installed script, called as bash calls it."""

import re
import sqlite3
import subprocess
import unittest
from pathlib import Path

import harness

SCRIPT = harness.PREFIX / "share/bash-completion/completions/memlens"
FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")
DRIVER = """
source "$1"; source "$2"; shift 2
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"; COMP_POINT=${#COMP_LINE}
complete -W 'apple apricot' fruit
_memlens "$1"
printf '%s\\n' "${COMPREPLY[@]}"
"""


class Completion(harness.Case):
    def complete(self, line, framework="/dev/null"):
        command = ["bash", "-c", DRIVER, "bash", framework, SCRIPT, harness.MEMLENS, *line.split(" ")]
        done = subprocess.run(command, cwd=self.dir, capture_output=True, text=True, check=True)
        return set(done.stdout.splitlines()) - {""}

    def test_words_from_the_tables(self):
        for line, wanted in {
            "re": {"record", "report"},
            "record --pro": {"--profiler"},
            "record -p cpu-": {"cpu-memory", "cpu-counters", "cpu-sim"},
            "record --profiler = cpu-s": {"cpu-sim"},
            "record --de": {"--detail", "--detailed", "--device"},
            "record -p cpu-memory --de": {"--detail"},
            "record -p cpu-sim --set a/b = 1 --no-t": {"--no-timing"},
            "report --format ": {"text", "json", "csv", "html"},
            "report --format =": {"text", "json", "csv", "html"},
            "report --top ": set(),
            "import --format perf": {"perf-stat"},
            "doctor gpu-s": {"gpu-stalls"},
            "help cpu-s": {"cpu-sim"},
            "help di": {"diff"},
        }.items():
            self.assertEqual(self.complete(line), wanted, line)

    def test_the_help_names_every_choice(self):
        for verb in self.complete(""):
            page = self.memlens("help", verb).stdout
            for option, text in re.findall(r"(--[a-z-]+) [A-Z][A-Z|,.]*\s(.*(?:\n {20}.*)*)", page):
                if option not in ("--profiler", "--level") and (verb, option) != ("import", "--format"):
                    for choice in self.complete(f"{verb} {option} "):
                        self.assertIn(choice, text, (verb, option))

    def test_paths(self):
        for name in "a run.mlens", "a.txt":
            (self.dir / name).touch()
        (self.dir / "all").mkdir()
        self.assertEqual(self.complete("report a"), {"a run.mlens", "all"})
        self.assertEqual(self.complete("import a"), {"a run.mlens", "a.txt", "all"})
        self.assertEqual(self.complete("view --allow a"), {"all"})

    def test_tables_and_metrics_come_from_the_run(self):
        self.memlens("record", "-p", "cpu-memory", "true")
        self.assertEqual(self.complete("report true.mlens --by f"), {"function"})
        self.assertEqual(self.complete("report true.mlens --by thread -m read_b"), {"read_bytes"})
        self.assertEqual(self.complete("plot true.mlens -m tou"), {"touched_bytes"})
        self.assertEqual(self.complete("report absent.mlens --by "), set())

    def test_a_run_cannot_put_shell_syntax_on_the_line(self):
        self.memlens("record", "-p", "cpu-memory", "true")
        with sqlite3.connect(self.dir / "true.mlens") as run:
            run.execute("UPDATE metrics SET name = 'reads;$(x)' WHERE name = 'reads'")
        self.assertEqual(self.complete("report true.mlens -m reads"), set())

    def test_the_programs_own_line(self):
        (self.dir / "--input").touch()
        self.assertIn("sleep", self.complete("record -q -- slee"))
        self.assertIn("sleep", self.complete("record -o x slee"))
        self.assertEqual(self.complete("record sleep --"), {"--input"})

    @unittest.skipUnless(FRAMEWORK.exists(), "bash-completion is not installed")
    def test_the_programs_own_completion_takes_over(self):
        self.assertEqual(self.complete("record -q -- fruit ap", FRAMEWORK), {"apple", "apricot"})


if __name__ == "__main__":
    harness.main()
