"""The GPU guest library against a mock driver: the launch filter, and what it says when CUPTI refuses."""

import os
import subprocess
import unittest

import harness
import made_up

MOCKS = harness.PREFIX / "tests" / "cupti"
GUESTS = harness.PREFIX / "lib" / "memlens"


@unittest.skipUnless((MOCKS / "mock_program").exists(), "built without CUDA")
class Guest(harness.Case):
    def play(self, script, **settings):
        """Returns the report. self.launches numbers those that were recorded."""
        options = {"range": [settings["MEMLENS_RANGE"]]} if "MEMLENS_RANGE" in settings else {}
        folder = made_up.manifest(self.dir / f"records{len(os.listdir(self.dir))}", "gpu-timeline", options)
        environment = {
            "MEMLENS_RECORDS": str(folder),
            "MEMLENS_GPU_COLLECTOR": "gpu-timeline",
            "MEMLENS_CUPTI": str(MOCKS / "libcuda.so.1"),
            "CUDA_INJECTION64_PATH": str(GUESTS / "libmemlens-gpu.so"),
            "NVTX_INJECTION64_PATH": str(GUESTS / "libmemlens-nvtx.so"),
            **settings,
        }
        done = subprocess.run([MOCKS / "mock_program", *script.split()], env=environment, capture_output=True, timeout=60)
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, b"", b""))
        self.memlens("import", "-f", "-o", "a.mlens", folder)
        report = self.report("a.mlens")
        rows = self.report("a.mlens", "--by", "launch")["launches"] if "kernels" in report else []
        self.launches = sorted(int(row["grid"].split("x")[0]) for row in rows)
        return report

    def test_filters(self):
        cases = [
            ("a b fork graph a", {}, [0, 1, 2]),
            ("_Z3fooPf _Z3barPf", {"MEMLENS_GPU_KERNEL": r"^bar\(float\*\)$"}, [1]),
            ("_Z3fooPf _Z3barPf", {"MEMLENS_GPU_KERNEL": "^_Z3foo"}, [0]),
            ("a b a b a b a", {"MEMLENS_GPU_KERNEL": "a", "MEMLENS_GPU_FIRST_LAUNCH": "1", "MEMLENS_GPU_END_LAUNCH": "3"}, [2, 4]),
            ("a b a b a b", {"MEMLENS_GPU_EVERY": "2"}, [0, 1, 4, 5]),
            ("a start a stop a start a", {}, [0, 1, 3]),
            ("a start a stop a", {"MEMLENS_GPU_WAIT_FOR_START": "1"}, [1]),
            ("a [x a [y a ] ] [y a ] a", {"MEMLENS_RANGE": "x"}, [1, 2]),
        ]
        for script, settings, expected in cases:
            with self.subTest(script=script, settings=settings):
                report = self.play("init " + script, **settings)
                self.assertEqual(self.launches, expected)
                self.assertTrue(report["complete"], report["gaps"])

    def test_launches_carry_ranges_that_began_before_or_after_cuda(self):
        report = self.play("[early init a [late a a ] ] a")
        self.assertEqual({row["name"]: row["launches"] for row in report["ranges"]}, {"early": 3, "late": 2})

    def test_each_refusal_names_its_cause_and_fix_and_keeps_what_it_can(self):
        counters = {"MEMLENS_GPU_METRICS": "dram__bytes_read.sum"}
        cases = [
            ("init a", {**counters, "cuptiProfilerInitialize": "35"}, "denies this user.*NVreg_Restrict", [0]),
            ("init a", {**counters, "cuptiProfilerInitialize": "26"}, "another profiler.*dcgmi", [0]),
            ("init a", counters, "too old.*12.6", [0]),
            ("subscribe init a", {}, "another CUPTI client.*without it", []),
            ("init a subscribe a", {}, "started a CUPTI client of its own.*without", [0, 1]),
            ("init device-graph a", {}, "a graph can be launched from the device", [0]),
            ("init a", {"cuptiGetCallbackState": "15"}, "shut CUPTI down", [0]),
            ("init a", {"MOCK_CUPTI_VERSION": "130001"}, "is for CUDA 13 but the driver supports CUDA 12.*--cupti", []),
            ("init a", {"MOCK_CUPTI_VERSION": "18"}, "older than CUDA 12", []),
            ("init a", {"MEMLENS_CUPTI": "/absent/libcupti.so.12"}, "cannot open CUPTI.*/absent.*install", []),
        ]
        for script, settings, reason, expected in cases:
            with self.subTest(reason):
                (gap,) = self.play(script, **settings)["gaps"]
                self.assertRegex(gap["reason"], reason)
                self.assertEqual(self.launches, expected)

    def test_an_exit_without_handlers_is_a_gap(self):
        self.assertIn("without running its exit handlers", self.play("init a quit")["gaps"][0]["reason"])

    def test_no_kernel_points_to_the_cpu_profiler(self):
        self.assertIn("-p cpu-memory", self.play("init")["findings"][0]["text"])


if __name__ == "__main__":
    harness.main()
