"""cpu-sim as a user runs it, on programs/patterns.c."""

import csv
import re
import shutil
import subprocess
import unittest

from harness import PREFIX, ROOT, Case, main

PATTERNS = PREFIX / "tests" / "sim_patterns"
SOURCE = ROOT / "tests/sim/programs/patterns.c"
RANGES = PREFIX / "tests/cpu/ranges"
LINES, PASSES, STEPS, THREADS = 16384, 8, 400000, 4
SMALL_L3 = "gainestown:perf_model/l3_cache/cache_size=512"


class Simulator(Case):
    def simulate(self, *args, status=0):
        self.done = self.memlens("record", "-qf", "-p", "cpu-sim", "-o", "run.mlens", *args, status=status)
        return self.report("run.mlens")

    def rows(self, kind, run="run.mlens"):
        rows = self.report(run, "--by", kind)[kind + ("es" if kind.endswith("s") else "s")]
        return {row["name"]: row for row in rows}

    def test_a_scan_misses_until_it_fits(self):
        report = self.simulate("-c", "gainestown", "--", PATTERNS, "scan")
        scan = self.rows("function")["scan"]
        self.assertTrue(report["complete"])
        self.assertEqual(scan["reads"], PASSES * LINES + 1)
        for level, misses in ("l1d", PASSES * LINES), ("l2", PASSES * LINES), ("l3", LINES):
            self.assertAlmostEqual(scan[level]["read_misses"], misses, delta=100)  # and its code
        number = 1 + next(i for i, text in enumerate(SOURCE.read_text().splitlines()) if "scan's load" in text)
        line = next(row for row in self.rows("line").values() if row.get("line") == number and "patterns" in row["name"])
        self.assertEqual(line["l3"]["read_misses"], LINES)

    def test_parts_add_up(self):
        report = self.simulate("-c", "gainestown", "--", PATTERNS, "scatter")
        totals, levels = report["totals"], self.rows("level")
        for metric in "instructions", "reads", "writes", "first_level_misses":
            self.assertEqual(sum(row[metric] for row in self.rows("function").values()), totals[metric], metric)
        self.assertAlmostEqual(sum(row["cycles"] for row in self.rows("function").values()) / totals["cycles"], 1, 3)
        self.assertAlmostEqual(sum(totals["cpi_stack"].values()) * totals["ipc"], 1, 4)
        # A miss that straddles two lines asks for both.
        self.assertAlmostEqual(levels["l2"]["reads"], levels["l1d"]["read_misses"] + levels["l1i"]["read_misses"], delta=20)
        self.assertEqual(levels["dram"]["reads"], levels["l3"]["read_misses"] + levels["l3"]["write_misses"])
        series = self.memlens("export", "run.mlens", "--metric", "l2.read_misses").stdout.splitlines()[1:]
        self.assertGreater(len(series), 200)
        self.assertEqual(sum(float(row.split(",")[1]) for row in series), levels["l2"]["read_misses"])

    def test_counts_equal_cpu_memorys(self):
        ours = self.simulate("--no-timing", "--", PATTERNS, "multiply")["totals"]
        self.memlens("record", "-qf", "-p", "cpu-memory", "-o", "run.mlens", "--", PATTERNS, "multiply")
        theirs = self.report("run.mlens")["totals"]
        self.assertNotIn("cycles", ours)
        for metric in "instructions", "reads", "writes", "read_bytes", "write_bytes", "working_set_bytes":
            self.assertAlmostEqual(ours[metric] / theirs[metric], 1, delta=0.002, msg=metric)

    @unittest.skipUnless(shutil.which("valgrind"), "Valgrind is not installed")
    def test_misses_are_within_one_percent_of_cachegrinds(self):
        (self.dir / "two.cfg").write_text("[general]\nenable_icache_modeling = true\n")
        start_up = self.misses("nothing")  # which differs, as Valgrind shows the C library another processor
        for pattern in "scan", "fill", "scatter", "multiply":
            for metric, (ours, theirs) in self.misses(pattern).items():
                ratio = (ours - start_up[metric][0]) / (theirs - start_up[metric][1])
                self.assertAlmostEqual(ratio, 1, delta=0.01, msg=(pattern, metric))

    def misses(self, pattern):
        """Ours and cachegrind's, by metric."""
        log = subprocess.run(["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--I1=32768,4,64", "--D1=32768,4,64",
                              "--LL=524288,8,64", PATTERNS, pattern], cwd=self.dir, capture_output=True, text=True)
        totals = self.simulate("-c", "two.cfg", "--no-timing", "--", PATTERNS, pattern)["totals"]
        return {metric: (totals[metric], int(re.search(label + r" misses: +([\d,]+)", log.stderr)[1].replace(",", "")))
                for label, metric in (("D1 ", "first_level_misses"), ("LL", "last_level_misses"))}

    def test_the_program_gets_the_same_addresses_each_time(self):
        if subprocess.run(["setarch", "-R", "true"]).returncode:
            self.skipTest("address randomisation cannot be turned off here")
        stacks = set()
        for _ in range(3):
            self.simulate("-c", "gainestown", "--", "grep", "stack", "/proc/self/maps")
            stacks.add(self.done.stdout.split()[0])
        self.assertEqual(len(stacks), 1)

    def test_slow_writes_side_by_side(self):
        slow = SMALL_L3 + ":perf_model/dram/write_access_time=2000"
        ratios = {}
        for pattern in "scan", "fill":
            usual, nvm = self.simulate("-c", SMALL_L3, "-c", slow, "--", PATTERNS, pattern)["configs"]
            self.assertEqual(nvm["name"], "gainestown:cache_size=512:write_access_time=2000")
            self.assertEqual(usual["dram"]["writes"], nvm["dram"]["writes"])
            ratios[pattern] = nvm["simulated_time_ns"] / usual["simulated_time_ns"]
        self.assertLess(ratios["scan"], 1.05)
        self.assertAlmostEqual(nvm["simulated_time_ns"] / (nvm["dram"]["writes"] * 2000 / 8), 1, delta=0.05)

    def test_false_sharing_and_parallel_time(self):
        machine = ["-c", "haswell", "--set", "general/total_cores=8", "--set", "perf_model/l3_cache/shared_cores=8"]
        apart = self.simulate(*machine, "--", PATTERNS, "apart")
        together = self.simulate(*machine, "--", PATTERNS, "together")
        self.assertEqual(len(apart["cores"]), 1 + THREADS)
        # About 20 times on a quiet host, which decides how the barriers fall.
        self.assertGreater(together["totals"]["cache_transfers"], 3 * apart["totals"]["cache_transfers"])
        # Each increment waits 5 cycles for the last. Four threads take hardly longer than one, barriers aside.
        self.assertTrue(5 * STEPS < apart["totals"]["cycles"] < 2 * 5 * STEPS, apart["totals"]["cycles"])
        self.assertEqual(apart["findings"], [])

    def test_threads_that_never_end(self):
        report = self.simulate("-c", "haswell", "--", PATTERNS, "abandon")
        self.assertTrue(report["complete"])
        self.assertEqual(report["findings"], [])

    def test_phases(self):
        one_pass = 4 * LINES  # at least, in instructions
        start_up = self.simulate("--", PATTERNS, "nothing")["totals"]["instructions"]
        for extra, misses in ([], 0), (["--no-cache-warming"], LINES):
            totals = self.simulate("-c", "gainestown", "--fast-forward", start_up + 2 * one_pass, *extra, "--detailed", 2 * one_pass,
                                   "--", PATTERNS, "scan")["totals"]
            self.assertAlmostEqual(totals["instructions"], 2 * one_pass, delta=64)
            self.assertAlmostEqual(totals["last_level_misses"], misses, delta=5)
            self.assertAlmostEqual(totals["working_set_bytes"], 64 * LINES, delta=128)
        report = self.simulate("--warmup", 10**9, "--", PATTERNS, "scan")
        self.assertFalse(report["complete"])
        self.assertNotIn("instructions", report["totals"])

    def test_a_saved_trace_gives_the_live_result(self):
        self.memlens("record", "-q", "-p", "cpu-memory", "--trace", "-o", "saved.mlens", "--", PATTERNS, "scatter")
        self.memlens("simulate", "saved.mlens", "-c", SMALL_L3, "-o", "later.mlens")
        self.simulate("-c", SMALL_L3, "--", PATTERNS, "scatter")
        live, later = self.rows("function")["scatter"], self.rows("function", "later.mlens")["scatter"]
        for metric in "instructions", "first_level_misses", "last_level_misses", "cycles":
            self.assertAlmostEqual(later[metric] / live[metric], 1, delta=0.002, msg=metric)

    def test_trace_of_a_level(self):
        self.simulate("-c", SMALL_L3, "--trace-level", "l3", "--trace-level", "dram", "--", PATTERNS, "fill")
        levels = self.rows("level")
        l3, dram = (list(csv.DictReader((self.dir / f"{name}_trace_core0.out").read_text().splitlines()))
                    for name in ("l3", "dram"))
        self.assertEqual(sum(row["operation"] == "W" and row["h/m"] == "M" for row in l3), levels["l3"]["write_misses"])
        self.assertEqual(sum(row["operation"] == "W" for row in dram), levels["dram"]["writes"])

    def test_a_script_keeps_its_output_and_status(self):
        report = self.simulate("--", "sh", "-c", f"{PATTERNS} scan; echo done | cat; exit 3", status=3)
        self.assertEqual(self.done.stdout, "done\n")
        self.assertTrue(report["complete"])
        self.assertEqual(sum(row["instructions"] for row in report["processes"]), report["totals"]["instructions"])

    def test_bad_and_unmodelled_settings(self):
        done = self.memlens("record", "-p", "cpu-sim", "--set", "perf_model/l2_cache/associativity=7", "--", "touch", "ran",
                            status=None)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("associativity 7", done.stderr)
        self.assertEqual(list(self.dir.iterdir()), [])
        for mistake in ["--set", "perf_model/l2_cache/cach_size=64"], ["-c", "haswell:l2_cache/cache_size=64"]:
            self.assertIn("would change nothing", self.memlens("record", "-p", "cpu-sim", *mistake, "true", status=None).stderr)
        self.assertEqual(list(self.dir.iterdir()), [])
        (self.dir / "nuca.cfg").write_text("[perf_model/nuca]\nenabled = true\n")
        report = self.simulate("-c", "nuca.cfg", "--", "true")
        self.assertIn("perf_model/nuca/enabled", self.done.stderr)
        self.assertIn("perf_model/nuca/enabled", report["facts"]["config.not_modelled"])

    @unittest.skipUnless(RANGES.exists(), "built without NVTX")
    def test_ranges_agree_with_cpu_memorys(self):
        self.memlens("record", "-q", "-p", "cpu-memory", "-o", "memory.mlens", "--", RANGES)
        self.simulate("--", RANGES)
        ours = self.rows("range")
        for name, theirs in self.rows("range", "memory.mlens").items():
            self.assertAlmostEqual(ours[name]["writes"] / theirs["writes"], 1, delta=0.05, msg=name)
        self.assertGreater(max(row["cycles"] for row in ours.values()), 0)


if __name__ == "__main__":
    main()
