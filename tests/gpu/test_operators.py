"""Results by PyTorch operator, from the three profilers that use CUPTI's own measurements."""

import functools
import subprocess
import sys

import hardware
import harness

PROGRAM = harness.ROOT / "tests" / "gpu" / "programs" / "annotated_step.py"


@functools.cache
def native_output():
    return subprocess.run([sys.executable, PROGRAM], text=True, capture_output=True, check=True).stdout


@hardware.needs_gpu
@hardware.needs_module("torch")
class Operators(harness.Case):
    def record(self, *options, arguments=()):
        done = self.memlens("record", "-q", "-o", "a.mlens", *options, "--", sys.executable, PROGRAM, *arguments)
        self.assertAlmostEqual(float(done.stdout), float(native_output()), places=3)
        return self.report("a.mlens")

    def check(self, measure, *options):
        report = self.record("--range", "step", *options)
        self.assertTrue(report["complete"], report["gaps"])
        ranges = {row["name"]: row for row in report["ranges"]}
        self.assertEqual(ranges["step"]["launches"], sum(kernel["launches"] for kernel in report["kernels"]))
        # The backward pass runs on another thread than the one that pushed "step" and "backward".
        values = [ranges[name][measure] for name in ("AddmmBackward0", "backward", "step")]
        self.assertTrue(0 < values[0] < values[1] < values[2], values)
        self.assertGreater(ranges["aten::linear"][measure], 0)

    def test_stalls(self):
        self.check("samples", "-p", "gpu-stalls", "--period", "11")

    def test_timeline(self):
        self.check("warp_instructions", "-p", "gpu-timeline")

    def test_counters(self):
        self.check("gpu_time_ns", "-p", "gpu-counters")

    def test_pytorchs_own_profiler_is_named(self):
        report = self.record("-p", "gpu-timeline", arguments=["profiler"])
        self.assertTrue(any("PyTorch's profiler" in gap["reason"] for gap in report["gaps"]), report["gaps"])


if __name__ == "__main__":
    harness.main()
