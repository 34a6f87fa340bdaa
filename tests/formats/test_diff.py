"""diff, and report over many runs."""

import csv
import json

from harness import main
from runs import RunsCase


class Diff(RunsCase):
    def setUp(self):
        super().setUp()
        a = [("run", "", {"reads": 1000}), ("kernel", "same", {"reads": 10}), ("kernel", "grew", {"reads": 200})]
        a += [
            ("kernel", "gone", {"reads": 7}),
            ("line", "/old/x.c:3", {"reads": 1}),
            ("level", "l2", {"read_misses": 4}),
        ]
        b = [("run", "", {"reads": 1050}), ("kernel", "=grew", {"reads": 1}), ("kernel", "grew", {"reads": 300})]
        b += [
            ("kernel", "same", {"reads": 10}),
            ("line", "/new/x.c:3", {"reads": 2}),
            ("level", "l2", {"read_misses": 5}),
        ]
        self.make_run("a", a, {"command": "./app 1", "host": "h"})
        self.make_run("b", b, {"command": "./app 2", "host": "h"})

    def changes(self, *options):
        return json.loads(self.memlens("diff", "a", "b", "--format", "json", *options).stdout)["changes"]

    def test_rows_are_matched_by_name_and_ordered_by_change(self):
        found = [
            (row["name"], row["a"], row["b"], row.get("percent"), row.get("only_in"))
            for row in self.changes("--by", "kernel")
        ]
        expected = [
            ("grew", 200, 300, 50, None),
            ("gone", 7, 0, -100, "A"),
            ("=grew", 0, 1, None, "B"),
            ("same", 10, 10, 0, None),
        ]
        self.assertEqual(found, expected)
        self.assertIn("kernel,'=grew,reads,0,1,1,,B", self.memlens("diff", "a", "b", "--format", "csv").stdout)

    def test_lines_match_across_checkouts(self):
        self.assertEqual([(row["a"], row["b"]) for row in self.changes("--by", "line")], [(1, 2)])

    def test_text_shows_only_what_changed(self):
        text = self.memlens("diff", "a", "b").stdout
        self.assertRegex(text, r"reads +1,000 +1,050 +\+5\.0%")
        self.assertNotIn("same", text)
        self.assertIn("No differences", self.memlens("diff", "a", "a").stdout)

    def test_metrics_are_named_as_in_report(self):
        for name, reads in ("c", 5), ("d", 9):
            values = {"global.reads": 4, "shared.reads": reads, "shared.writes": 2}
            self.make_run(name, [("run", "", {"reads": reads, "global.reads": reads}), ("kernel", "k", values)], {})
        for pattern, metrics in {"reads": ["global.reads"], "shared": ["shared.reads", "shared.writes"], "*.reads": ["global.reads", "shared.reads"]}.items():
            changes = json.loads(self.memlens("diff", "c", "d", "--by", "kernel", "-m", pattern, "--format", "json").stdout)["changes"]
            self.assertEqual([row["metric"] for row in changes], metrics)
        self.assertIn("no metric 'write_bytes'", self.memlens("diff", "c", "d", "--by", "kernel", "-m", "write_bytes", status=2).stderr)
        done = self.memlens("diff", "c", "d", "--by", "kernel", "--fail-if", "shared>+5%", status=1)
        self.assertIn("k fails the limit 'shared>+5%': shared.reads went from 5 to 9", done.stderr)
        self.assertRegex(done.stdout, r"shared.reads +5 +9")
        self.assertNotIn("global.reads", self.memlens("diff", "c", "d").stdout)

    def test_limits(self):
        cases = {"reads>+5%": 0, "reads>=+5%": 1, "reads > +4.9%": 1, "reads>4%": 1, "reads<-1%": 0, "reads>+49": 1}
        cases |= {
            "reads>+50": 0,
            "reads>1049": 1,
            "reads<1e3": 0,
            "page-faults>+0%": 0,
            "writes>+5%": 2,
            "reads": 2,
            "reads>x": 2,
        }
        for limit, status in cases.items():
            with self.subTest(limit):
                self.memlens("diff", "a", "b", "--fail-if", limit, status=status)

    def test_limits_hold_for_every_row(self):
        done = self.memlens("diff", "a", "b", "--by", "kernel", "--fail-if", "reads>+10%", status=1)
        self.assertEqual([line.split()[1] for line in done.stderr.splitlines()], ["grew", "=grew"])
        self.memlens("diff", "a", "b", "--by", "kernel", "--match", "sa*", "--fail-if", "reads>+10%")
        self.memlens("diff", "a", "b", "--by", "kernel", "--match", "typo", "--fail-if", "reads>+10%", status=2)

    def test_a_limit_never_passes_on_what_is_unknown(self):
        self.make_run("c")
        self.assertIn("only one of the runs", self.memlens("diff", "a", "c", "--fail-if", "reads>+5%", status=2).stderr)
        self.load("2,,page-faults,1000000,100.00,,\n<not counted>,,cycles,0,0.00,,\n")
        self.memlens("diff", "a", "run.mlens", "--fail-if", "page-faults>+5%", status=2)
        self.memlens("diff", "a", "run.mlens", "--fail-if", "page-faults>+5%", "--allow-incomplete")

    def test_a_sweep_has_a_row_for_each_run(self):
        self.make_run("c", facts={"command": "./app 3", "host": "h"})
        rows = list(csv.DictReader(self.memlens("report", "a", "b", "c", "--format", "csv").stdout.splitlines()))
        found = [(row["run"], row["command"], row["reads"], row["l2.read_misses"]) for row in rows]
        self.assertEqual(
            found, [("a", "./app 1", "1000", "4"), ("b", "./app 2", "1050", "5"), ("c", "./app 3", "", "")]
        )
        self.assertNotIn("host", rows[0])
        runs = json.loads(
            self.memlens("report", "a", "b", "--by", "level", "-m", "read_misses", "--format", "json").stdout
        )["runs"]
        self.assertEqual(runs[1], {"run": "b", "command": "./app 2", "complete": True, "name": "l2", "read_misses": 5})
        self.assertIn("none of the runs", self.memlens("report", "a", "b", "-m", "typo", status=1).stderr)


if __name__ == "__main__":
    main()
