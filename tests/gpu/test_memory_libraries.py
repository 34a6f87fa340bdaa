"""NVIDIA's libraries compute the same bits under inline probes as natively, and the runs are complete."""

import subprocess
import sys

import hardware
import harness
from test_memory import needs_hopper

# These add in whatever order their blocks run.
UNREPEATABLE = ("sparse torch.float32 [0]", "sparse torch.float64 [0]", "attention FLASH_ATTENTION 1000 [1]")


def digests(output):
    return {name: digest for name, digest in (line.rsplit(": ", 1) for line in output.splitlines()) if name not in UNREPEATABLE}


@needs_hopper
@hardware.needs_module("torch")
class Libraries(harness.Case):
    def compare(self, family):
        command = (sys.executable, harness.ROOT / "tests/gpu/memory/libraries.py", family)
        native = digests(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
        self.assertGreater(len(native), 30)
        for options in [(), ("--keep-occupancy",)]:
            with self.subTest(options=options):
                probed = digests(self.memlens("record", "-qfo", "run.mlens", *options, "--", *command).stdout)
                self.assertEqual([name for name in native if probed.get(name) != native[name]], [])
                self.assertEqual(self.report("run.mlens")["gaps"], [])

    def test_products(self):
        self.compare("products")

    def test_real_solvers(self):
        self.compare("real_solvers")

    def test_complex_solvers(self):
        self.compare("complex_solvers")

    def test_transforms(self):
        self.compare("transforms")

    def test_reductions(self):
        self.compare("reductions")

    def test_convolutions(self):
        self.compare("convolutions")

    def test_layers(self):
        self.compare("layers")


if __name__ == "__main__":
    harness.main()
