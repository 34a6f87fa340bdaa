"""gpu-stalls and papi_sampling_cuda on a GPU."""

import os
import re
import signal
import subprocess
from collections import Counter

import hardware
import harness
import sampled
from sampled import named


@hardware.needs_gpu
class Stalls(sampled.StallChecks, sampled.Live):
    @hardware.needs_program("nvdisasm")
    def test_range_sass_and_cubins(self):
        report = self.profile("latency", "--range", "chase", "--sass", "a.sass", "--cubins", "cubins")
        self.assertEqual(list(named(report["kernels"])), ["chase"])
        self.assertRegex((self.dir / "a.sass").read_text(), rf"sampled.cu:{sampled.CHASE_LINE}\n.*\d+ .* long_scoreboard \d+")
        (cubin,) = (self.dir / "cubins").iterdir()
        self.assertIn(".text._Z5chase", subprocess.run(["nvdisasm", cubin], text=True, capture_output=True).stdout)

    def test_collectives_are_not_serialised(self):
        report = self.profile("collective", "--serialize")
        self.assertEqual(self.done.stdout, "1 1 1 1\n")
        self.assertEqual([(gap["count"], "collectives" in gap["reason"]) for gap in report["gaps"]], [(2, True)])

    def test_threads_a_fork_and_a_second_context(self):
        report = self.profile("lifecycle", "--period", "14")
        self.assertTrue(report["complete"], report["gaps"])
        self.assertEqual(named(report["kernels"])["triad"]["launches"], 3)

    def test_samples_survive_kill(self):
        report = self.profile("crash 100", status=128 + signal.SIGKILL)
        self.assertFalse(report["complete"])
        self.assertGreater(named(report["kernels"])["triad"]["samples"], 10000)

    def papi(self, *args, **options):
        return subprocess.run([harness.PREFIX / "bin" / "papi_sampling_cuda", *args], cwd=self.dir, text=True,
                              capture_output=True, timeout=60, **options)

    def test_papi_sampling_cuda_prints_records_that_add_up(self):
        script = f'echo "$KEPT" "$1"; {hardware.build("examples/matmul.cu")}; exit 3'
        done = self.papi("-d", "0", "-s", "2", "sh", "-c", script, "sh", "-s", env={**os.environ, "KEPT": "kept"})
        self.assertEqual((done.returncode, done.stderr), (3, ""))
        self.assertIn("kept -s\nmatmul: 0 wrong", done.stdout)
        (correlation,) = re.findall(r"^Kernel _Z6matmul\S+ , device 0, context \d+, correlation (\d+), stream \d+,"
                                    r"\[start-end\]\[\d+-\d+\]$", done.stdout, re.M)
        self.assertRegex(done.stdout, r"\nid 1, ctx \d+, moduleId 1, functionIndex \d+, name _Z6matmul")
        lines = dict(re.findall(r"^Source Locator Id (\d+), File \S+/matmul.cu Line (\d+)$", done.stdout, re.M))
        samples = re.findall(rf"^source (\d+), functionId 1, pc 0x\w+, corr {correlation}, samples (\d+), stallreason (.+)$",
                             done.stdout, re.M)
        by_line = Counter()
        for source, count, _ in samples:
            by_line[int(lines[source])] += int(count)
        source = (harness.ROOT / "examples/matmul.cu").read_text().splitlines()
        self.assertIn("sum += a[", source[by_line.most_common(1)[0][0] - 1])
        self.assertEqual(sum(map(int, re.findall(r"^Stall_\w+ = (\d+) $", done.stdout, re.M))), by_line.total())
        total = re.search(r"totalSamples (\d+), droppedSamples \d+, sampling period 512\n", done.stdout)
        self.assertGreaterEqual(int(total[1]), by_line.total())
        self.assertEqual(os.listdir(self.dir), ["sass_source_map.cubin"])


if __name__ == "__main__":
    harness.main()
