"""gpu-timeline on a GPU."""

import signal

import hardware
import harness
import sampled
from sampled import ARRAY_BYTES, named


@hardware.needs_gpu
class Timeline(sampled.TimelineChecks, sampled.Live):
    def test_graphs_named_sets_and_metrics_that_cannot_be_had(self):
        report = self.profile("graph 3", "--metrics", "l1,l2,pcie,lts__t_sector_hit_rate.pct,no__such.sum")
        triad = named(report["kernels"])["triad"]
        self.assertEqual(triad["launches"], 8)
        self.assertGreater(triad["counters"]["lts__t_bytes.sum"], 8 * 3 * ARRAY_BYTES)
        self.assert_near(triad["counters"]["l1tex__t_sectors_lookup_miss.sum"] * 32, 8 * 3 * ARRAY_BYTES, 0.35)
        first, second = (gap["reason"] for gap in report["gaps"])
        self.assertIn("'lts__t_sector_hit_rate.pct' cannot be sampled in one pass", first)
        self.assertIn("has no metric 'no__such.sum'", second)

    def test_no_sample_is_lost_while_the_launch_queue_is_full(self):
        report = self.profile("bandwidth 8000")
        self.assertTrue(report["complete"], report["gaps"])
        self.assert_near(report["totals"]["dram_read_bytes"], 8000 * 2 * ARRAY_BYTES, 0.02)

    def test_range_keeps_only_its_work(self):
        report = self.profile("bandwidth 5", "--range", "tail")
        self.assertEqual((list(named(report["kernels"])), len(report["transfers"])), (["increment"], 3))
        self.assertLess(report["totals"]["dram_read_bytes"], ARRAY_BYTES)

    def test_threads_a_fork_and_a_second_context(self):
        report = self.profile("lifecycle")
        self.assertTrue(report["complete"], report["gaps"])
        first, second, third = self.rows("launch")
        self.assertTrue(first["tid"] != second["tid"] == third["tid"])
        self.assert_near(third["dram_read_bytes"], ARRAY_BYTES, 0.2)

    def test_the_timeline_survives_kill(self):
        triad = named(self.profile("crash 20", status=128 + signal.SIGKILL)["kernels"])["triad"]
        self.assert_near(triad["dram_read_bytes"], 20 * 2 * ARRAY_BYTES, 0.02)


if __name__ == "__main__":
    harness.main()
