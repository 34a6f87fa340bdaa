"""NVTX calls become ranges, spans and marks, and a profiler's numbers go to the right ranges."""

import os
import signal
import unittest

import harness

PROGRAM = harness.PREFIX / "tests" / "nvtx" / "annotated"
MIB = 1 << 20


@unittest.skipUnless(PROGRAM.exists(), "built without NVTX")
class Collection(harness.Case):
    def record(self, program, *options, by="range", profiler="cpu-memory", **run):
        self.done = self.memlens("record", "-qf", "-p", profiler, "-o", "a.mlens", *options, "--", PROGRAM, program, **run)
        return self.report("a.mlens", "--by", by)

    def mebibytes(self, report):
        """Each range's working set. The stack and the calls themselves add far less than half a MiB."""
        return {row["name"]: round(row["working_set_bytes"] / MIB) for row in report["ranges"]}

    def test_attributes_domains_and_wide_text(self):
        report = self.record("attributes", by="span")
        self.assertEqual([(row["name"], row.get("domain")) for row in report["ranges"]], [("load", "solver"), ("load", None)])
        first, second = report["spans"]
        self.assertEqual((first["category"], first["color"], first["payload"]), ("io", "#12ab34", -5))
        self.assertEqual((second["category"], second.get("color"), second["payload"]), ("défaut", None, 1.5))
        self.assertRegex(first["track"], r"^thread \d+ \(main\)$")
        # Each domain has its own stack, so the range that was pushed first is popped first.
        self.assertTrue(first["start"] < second["start"] < first["stop"] < second["stop"])
        marks = self.report("a.mlens", "--by", "mark")["marks"]
        self.assertEqual([(mark["name"], mark.get("category"), mark.get("payload")) for mark in marks],
                         [("=1+1 <b>", "9", str(2**64 - 1)), ("größe ✓", None, None)])

    def test_depths_are_returned_and_stray_ends_ignored(self):
        spans = self.record("depths", by="span")["spans"]
        self.assertEqual(self.done.stdout, "0 1 1 0 1\n")
        self.assertEqual([(span["name"], span.get("unfinished")) for span in spans],
                         [("outer", None), ("(unnamed)", None), ("twice", None), ("never ended", 1)])

    def test_a_range_includes_those_inside_it_and_itself_only_once(self):
        report = self.record("nesting")
        self.assertEqual(self.mebibytes(report), {"outer": 6, "inner": 12})
        self.assertAlmostEqual(report["ranges"][1]["writes"], 12 * MIB / 64, delta=200)
        self.assertTrue(report["complete"], report["gaps"])

    def test_range_records_only_inside(self):
        for pattern, expected in (("outer", {"outer": 6, "inner": 4}), ("inn*", {"inner": 12}), ("@inner", {"inner": 12})):
            with self.subTest(pattern):
                report = self.record("nesting", "--range", pattern, by="mark")
                self.assertEqual(self.mebibytes(report), expected)
                self.assertEqual(round(report["totals"]["working_set_bytes"] / MIB), max(expected.values()))
                self.assertEqual([mark["name"] for mark in report["marks"]], ["inside"])

    def test_range_can_name_a_domain_or_several_ranges(self):
        spans = self.record("attributes", "--range", "@load", by="span")["spans"]
        self.assertEqual([span.get("domain") for span in spans], [None])
        report = self.record("overlap", "--range", "first", "--range", "second")
        self.assertEqual(round(report["totals"]["working_set_bytes"] / MIB), 7)

    def test_a_range_that_never_came_is_a_gap(self):
        report = self.record("nesting", "--range", "outre", by="run")
        self.assertIn("never entered an NVTX range named 'outre'", report["gaps"][0]["reason"])

    def test_the_simulator_splits_by_range_too(self):
        report = self.record("nesting", profiler="cpu-sim")
        self.assertEqual({row["name"]: round(row["writes"] * 64 / MIB) for row in report["ranges"]}, {"outer": 6, "inner": 12})

    def test_threads(self):
        self.assertEqual(self.mebibytes(self.record("threads")),
                         {"handed over": 3, "main": 8, "independent": 8, "pt_autograd_0": 8})

    def test_ranges_that_overlap_without_nesting(self):
        self.assertEqual(self.mebibytes(self.record("overlap")), {"first": 3, "second": 6})

    def test_pytorchs_numbered_operators_are_one_range(self):
        report = self.record("operators", by="span")
        self.assertEqual({row["name"]: row["spans"] for row in report["ranges"]}, {"aten::mm": 2, "a, b": 1})
        self.assertEqual(report["spans"][0]["name"], "aten::mm, seq = 1, op_id = 7")

    def test_a_forked_child_stays_in_its_parents_range(self):
        report = self.record("forking")
        self.assertEqual(self.mebibytes(report), {"parent": 3, "child": 2})
        self.assertEqual([row["spans"] for row in report["ranges"]], [1, 1])

    def test_spans_and_marks_are_those_of_the_first_run(self):
        for profiler, options in (("cpu-memory", ["--time"]), ("cpu-counters", ["-e", "page-faults:u", "--repeat", "3"])):
            with self.subTest(profiler):
                if self.memlens("record", "-qf", "-p", profiler, *options, "true", status=None).returncode:
                    self.skipTest("perf events are not allowed")
                report = self.record("attributes", *options, profiler=profiler, by="mark")
                self.assertEqual(([row["spans"] for row in report["ranges"]], len(report["marks"])), ([1, 1], 2))
                self.assertRegex(report["marks"][0]["track"], "^thread ")

    def test_ranges_survive_kill(self):
        spans = self.record("crash", by="span", status=128 + signal.SIGKILL)["spans"]
        self.assertEqual([(span["name"], span.get("unfinished")) for span in spans], [("done", None), ("dying", 1)])

    def test_another_nvtx_tool_is_left_in_place(self):
        environment = {**os.environ, "NVTX_INJECTION64_PATH": "/opt/tool.so"}
        self.assertNotIn("ranges", self.record("nesting", by="run", env=environment))
        self.assertIn("NVTX_INJECTION64_PATH names another tool", self.done.stderr)
        self.memlens("record", "-p", "cpu-memory", "--range", "outer", "--", PROGRAM, env=environment, status=125)


if __name__ == "__main__":
    harness.main()
