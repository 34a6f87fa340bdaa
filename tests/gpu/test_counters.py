"""gpu-counters on a GPU."""

import csv
import subprocess

import hardware
import harness
import sampled
from sampled import named


@hardware.needs_gpu
class Counters(sampled.CounterChecks, sampled.Live):
    @hardware.needs_program("ncu")
    def test_counters_agree_with_ncu(self):
        exact = ["l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", "smsp__sass_inst_executed_op_global_ld.sum",
                 "lts__t_sectors_srcunit_tex_op_read.sum"]
        noisy = ["dram__bytes_read.sum", "lts__t_sectors_op_read.sum", "lts__t_sectors_op_write.sum"]
        metrics = ",".join(exact + noisy)
        self.profile("bandwidth 2", "--metrics", metrics, "--kernel", "^triad\\(float")
        done = subprocess.run(["ncu", "--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base", "-k",
                               "triad", "--metrics", metrics, hardware.build(sampled.SOURCE), "bandwidth", "2"],
                              text=True, capture_output=True, check=True)
        _, *theirs = csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"'))
        for ours, their in zip(self.rows("launch"), theirs, strict=True):
            for name in exact + noisy:
                with self.subTest(name):
                    self.assert_near(ours["counters"][name], float(their[name].replace(",", "")), 0.02 * (name in noisy))

    def test_a_thousand_launches_are_all_measured_and_none_is_run_twice(self):
        report = self.profile("launches 1000", "--level", "l1")
        self.assertEqual(self.done.stdout, "1000\n")
        self.assertEqual((report["totals"]["launches"], report["counters"][self.L1_LOADS]), (1000, 4000))

    def test_filters(self):
        self.profile("launches 20", "--launches", "5:15", "--every", "4")
        self.assertEqual([row["launch_index"] for row in self.rows("launch")], [5, 9, 13])
        self.profile("window", "--wait-for-start")
        self.assertEqual([row["grid"] for row in self.rows("launch")], ["2x1x1", "3x1x1"])

    def test_collectives_are_not_replayed_and_an_unknown_metric_is_named(self):
        (self.dir / "l2.conf").write_text("[Metrics]\nreads = dram__sector_read.sum\n")
        report = self.profile("collective", "--level", "l2-misses", "--settings", "l2.conf")
        self.assertEqual(self.done.stdout, "1 1 1 1\n")
        self.assertEqual(named(report["kernels"])["triad"]["launches"], 2)
        self.assertGreater(named(report["levels"])["l2"]["read_misses"], 0)
        unknown, collectives = report["gaps"]
        self.assertIn("has no metric 'dram__sector_read.sum'", unknown["reason"])
        self.assertEqual(collectives["count"], 2)

    def test_threads_a_fork_and_a_second_context(self):
        report = self.profile("lifecycle")
        self.assertTrue(report["complete"], report["gaps"])
        self.assertEqual(report["totals"]["launches"], 3)


if __name__ == "__main__":
    harness.main()
