"""cpu-counters on software events, which need no PMU. Page faults are known by construction."""

import os
import shutil
import subprocess
import unittest

from harness import MEMLENS, PREFIX, Case, main

TOUCH = PREFIX / "tests" / "touch_pages"
FAULTS = "page-faults:u"
NOBODY = 65534
START_UP = 400  # faults of the loader and the C library, at most
RECORD = ["record", "-q", "-f", "-p", "cpu-counters", "-o", "run.mlens"]
DOCTOR = subprocess.run([MEMLENS, "doctor", "cpu-counters"], capture_output=True, text=True)
HAS_PMU = DOCTOR.returncode == 0
needs_nvtx = unittest.skipUnless((PREFIX / "lib/memlens/libmemlens-nvtx.so").exists(), "built without NVTX")


@unittest.skipUnless(HAS_PMU or "(PMU)" in DOCTOR.stdout, "perf_event_open is not permitted")
class Counters(Case):
    def record(self, *args, status=0):
        self.memlens(*RECORD, *args, status=status)
        return self.report("run.mlens")

    def assert_faults(self, row, expected, slack=START_UP):
        self.assertGreaterEqual(row["counters"][FAULTS], expected)
        self.assertLess(row["counters"][FAULTS], expected + slack)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_a_program_that_the_kernel_would_not_count_is_refused(self):
        program = shutil.copy(TOUCH, self.dir / "other")
        os.chown(program, NOBODY, NOBODY)
        for mode in (0o4755, 0o2755):
            program.chmod(mode)
            self.assertIn("counts nothing", self.memlens(*RECORD, "-e", FAULTS, program, "1", status=125).stderr)

    def test_counts_threads_and_children(self):
        report = self.record("-e", FAULTS, "--", "sh", "-c", f"{TOUCH} 5000; {TOUCH} 7000 & wait")
        self.assert_faults(report, 12000, 3 * START_UP)
        self.assertTrue(report["complete"])
        self.assertEqual(report["events"][0]["counted_share"], 100)

    @unittest.skipUnless(shutil.which("perf"), "perf is not installed")
    def test_agrees_with_perf_stat(self):
        stat = subprocess.run(["perf", "stat", "-x,", "-e", FAULTS, TOUCH, "20000"], capture_output=True, text=True)
        if stat.returncode != 0:
            self.skipTest("perf does not work here")
        ours = self.record("-e", FAULTS, "--", TOUCH, 20000)["counters"][FAULTS]
        self.assertAlmostEqual(ours / int(stat.stderr.split(",")[0]), 1, delta=0.005)

    def test_repeat_gives_mean_and_spread(self):
        script = f"echo >> runs; exec {TOUCH} $(($(wc -l < runs) * 10000))"
        report = self.record("-e", FAULTS, "--repeat", 3, "--", "sh", "-c", script)
        event = report["events"][0]
        self.assert_faults(report, 20000, 3 * START_UP)
        self.assertAlmostEqual(event["event_max"] - event["event_min"], 20000, delta=100)
        self.assertAlmostEqual(event["spread"], 100 * 10000 / event["event_count"], delta=0.5)

    def test_a_failure_ends_the_repetitions_and_keeps_the_status(self):
        report = self.record("-e", FAULTS, "--repeat", 3, "--", "sh", "-c", "echo >> runs; exit 7", status=7)
        self.assertEqual((self.dir / "runs").read_text(), "\n")
        self.assertEqual(report["gaps"][0]["count"], 2)

    def test_intervals_add_up_to_the_total(self):
        report = self.record("-e", FAULTS, "--interval", 5, "--", TOUCH, 3000, 4000, 5000)
        lines = self.memlens("export", "run.mlens", "--format", "csv", "--metric", f"counters.{FAULTS}").stdout
        samples = [float(line.split(",")[1]) for line in lines.splitlines()[1:]]
        self.assertGreater(len(samples), 3)
        self.assertEqual(sum(samples), report["counters"][FAULTS])

    @needs_nvtx
    def test_ranges_get_what_happened_while_they_were_open(self):
        report = self.record("-e", FAULTS, "--", TOUCH, 3000, 5000, 3000)
        ranges = {row["name"]: row for row in report["ranges"]}
        for name, faults in {"3000": 6000, "5000": 5000, "all": 11000}.items():
            self.assert_faults(ranges[name], faults, 50)

    @needs_nvtx
    def test_range_option_limits_the_totals(self):
        self.assert_faults(self.record("-e", FAULTS, "--range", "5000", "--", TOUCH, 3000, 5000, 3000), 5000, 50)

    def test_bad_options_are_refused_before_the_program_runs(self):
        for option, value in [("--events", "no_such_event"), ("--level", "l9"), ("--repeat", "0"), ("--interval", "x")]:
            done = self.memlens(*RECORD, option, value, "--", "touch", "ran", status=None)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(value, done.stderr)
        self.assertEqual(list(self.dir.iterdir()), [])

    @unittest.skipIf(HAS_PMU, "this machine has a PMU")
    def test_an_unsupported_event_is_absent(self):
        report = self.record("-e", f"cycles:u,{FAULTS}", "--", TOUCH, 10)
        self.assertEqual(list(report["counters"]), [FAULTS])
        self.assertFalse(report["complete"])
        self.assertIn("cycles:u", report["gaps"][0]["reason"])

    @unittest.skipIf(HAS_PMU, "this machine has a PMU")
    def test_no_pmu_is_explained(self):
        done = self.memlens(*RECORD, "--level", "l1", "--", "touch", "ran", status=None)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "virtual PMU.*cpu-sim")
        self.assertEqual(list(self.dir.iterdir()), [])

    @unittest.skipUnless(HAS_PMU, "this machine has no PMU")
    def test_hardware_counts_the_stores(self):
        report = self.record("--events", "instructions:u", "--", TOUCH, 50000)
        self.assertGreater(report["totals"]["instructions"], 3 * 50000)


if __name__ == "__main__":
    main()
