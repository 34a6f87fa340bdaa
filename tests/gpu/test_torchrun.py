"""Two torchrun workers on one GPU, merged."""

import os
import subprocess
import sys

import hardware
from harness import MEMLENS, ROOT, Case, main

MILLISECOND = 10**6


@hardware.needs_gpu
@hardware.needs_module("torch")
class Torchrun(Case):
    def test_two_workers_over_gloo(self):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--no-python"]
        record = [MEMLENS, "record", "-p", "gpu-timeline", "-o", "run.%h.%r.mlens", "--"]
        worker = [sys.executable, "-X", "faulthandler", ROOT / "tests/gpu/programs/ranks.py"]
        command = [*torchrun, "--master-addr", "127.0.0.1", "--master-port", "29617", *record, *worker]
        environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run(command, cwd=self.dir, env=environment, capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stderr)

        for options, apart in ([], 50 * MILLISECOND), (["--mark", "go"], 0):
            self.memlens("merge", "-f", "-o", "job.mlens", *options, *self.dir.glob("run.*.mlens"))
            report = self.report("job.mlens", "--by", "mark")
            # One more launch fills the tensor.
            self.assertEqual([(rank["rank"], rank["launches"]) for rank in report["ranks"]], [(0, 51), (1, 101)])
            first, second = (mark["start"] for mark in report["marks"])
            self.assertLessEqual(abs(first - second), apart)


if __name__ == "__main__":
    main()
