"""A seeded, quick run of each fuzz target. MEMLENS_FUZZ_ROUNDS multiplies the inputs, and MEMLENS_FUZZ_SEED picks others."""

import os
import subprocess

import harness
import samples

INPUTS = {"bookmarks": 2000, "config": 500, "cubin": 1500, "import": 600, "options": 100, "records": 250, "request": 200, "run": 80,
          "symbols": 60, "trace": 100}


class Fuzz(harness.Case):
    def test_no_input_crashes_hangs_or_leaks(self):
        samples.make(self.dir)
        first, rounds = os.environ.get("MEMLENS_FUZZ_SEED", "1"), int(os.environ.get("MEMLENS_FUZZ_ROUNDS", "1"))
        for target, inputs in INPUTS.items():
            with self.subTest(target):
                if not os.listdir(self.dir / target):
                    self.skipTest("built without CUDA")
                done = subprocess.run([harness.PREFIX / "tests/fuzz/fuzz", first, str(inputs * rounds)], capture_output=True, errors="replace",
                                      env={**os.environ, "MEMLENS_FUZZ_SAMPLES": str(self.dir / target), "TMPDIR": str(self.dir)})
                self.assertEqual(done.returncode, 0, done.stderr[done.stderr.rfind("seed "):])


if __name__ == "__main__":
    harness.main()
