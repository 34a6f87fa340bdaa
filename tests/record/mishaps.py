"""Shared by the tests of what goes wrong around memlens. MEMLENS_FUZZ_ROUNDS multiplies the random cases."""

import gzip
import json
import os
import subprocess
import unittest

import harness

ROUNDS = int(os.environ.get("MEMLENS_FUZZ_ROUNDS", "1"))
SAMPLE = harness.ROOT / "tests/formats/samples/histo"
MOCKS = harness.PREFIX / "tests" / "cupti"
GUESTS = harness.PREFIX / "lib" / "memlens"
LOG = "gpgpusim_visualizer__now.log.gz"

needs_mock = unittest.skipUnless((MOCKS / "mock_program").exists(), "built without CUDA")


def log_samples(first, end, units=1):
    """Part of a GPGPU-Sim log, whose numbers compress badly."""
    text = "".join(f"shaderinsncount: {' '.join(str((n * 7919 + unit) ** 2 % 99991) for unit in range(units))}\n"
                   f"globalcyclecount: {500 * n}\nglobalinsncount: {1000 * n}\nglobaltotinsncount: 0\n"
                   f"WarpDivergenceBreakdown:{' 1' * 10}\n" for n in range(first + 1, end + 1))
    return gzip.compress(text.encode(), 1)


class Case(harness.Case):
    def files(self, folder="."):
        return sorted(os.listdir(self.dir / folder))

    def start(self, *args, **options):
        options = {"cwd": self.dir, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True, **options}
        process = self.enterContext(subprocess.Popen([harness.MEMLENS, *map(str, args)], **options))
        self.addCleanup(process.kill)
        return process

    def profilers(self):
        """The options of each profiler that can run here."""
        found = [["-p", "cpu-memory"], ["-p", "cpu-memory", "--detail", "--reuse", "--trace"], ["-p", "cpu-sim"]]
        counters = ["-p", "cpu-counters", "-e", "page-faults:u", "--interval", "1"]
        if self.memlens("record", *counters, "-o", "trial.mlens", "true", status=None).returncode == 0:
            (self.dir / "trial.mlens").unlink()
            found.append(counters)
        return found

    def start_on_mock_gpu(self, folder, *words):
        """Starts tests/cupti/programs/mock_program.c, as `record -p gpu-timeline` would."""
        folder.mkdir()
        (folder / "manifest.json").write_text(json.dumps({"layout": 1, "profiler": "gpu-timeline", "options": {}, "facts": {"exit_status": "0"}}))
        environment = {"MEMLENS_RECORDS": str(folder), "MEMLENS_GPU_COLLECTOR": "gpu-timeline", "MEMLENS_CUPTI": str(MOCKS / "libcuda.so.1"),
                       "CUDA_INJECTION64_PATH": str(GUESTS / "libmemlens-gpu.so"), "NVTX_INJECTION64_PATH": str(GUESTS / "libmemlens-nvtx.so")}
        return self.enterContext(subprocess.Popen([MOCKS / "mock_program", "init", *words], env=environment))
