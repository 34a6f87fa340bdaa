"""gpu-memory's interpreter on made-up records, and the benchmarks that are built on such records."""

import struct
import subprocess
import sys

import harness
import made_up
from made_up import record

LOST_CALLS = 8


def code(number):
    """With only the slot that proves that the kernel ran."""
    return record(made_up.CODE, "8I", number, 1, 0, 32, 0, 0, 1, 1, tail=bytes(12) + b"k\0")


def launch(number, losses=0):
    head = struct.pack("<3Q14I", 0, 1, 0, *[1] * 4, 0, 1, 1, 0, *[1] * 6)
    return record(made_up.MEMORY_LAUNCH, tail=head + struct.pack("<4Q4I6Q", *[0] * 4, number, losses, 2, 0, 0, 0, 1, 0, 0, 0))


class MadeUp(harness.Case):
    def test_a_launch_has_its_codes_address_and_its_losses(self):
        folder = made_up.manifest(self.dir / "records", "gpu-memory")
        made_up.stream(folder, made_up.kernel(1, "k"), code(1), record(made_up.CODE_ADDRESS, "IIQ", 1, 0, 0x7F00_0000_1000),
                       code(2), launch(1), launch(2, LOST_CALLS))
        self.memlens("import", "-o", "a.mlens", folder)
        report = self.report("a.mlens", "--by", "launch")
        self.assertEqual([(row.get("code_address"), row["complete"]) for row in report["launches"]],
                         [(0x7F00_0000_1000, True), (None, False)])
        self.assertEqual([("through pointers" in gap["reason"], gap["count"]) for gap in report["gaps"]], [(True, 1)])

    def test_the_second_run_of_time_is_no_second_process(self):
        folder = made_up.manifest(self.dir / "records", "gpu-memory", native_time_ns="1000")
        made_up.stream(folder, made_up.kernel(1, "k"), code(1), launch(1))
        work = record(made_up.WORK, "3Q16I", 100, 170, 0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, *[1] * 6)
        made_up.write(folder, "gpu-rerun", [made_up.kernel(1, "k"), work, record(made_up.END)], pid=2)
        self.memlens("import", "-o", "a.mlens", folder)
        report = self.report("a.mlens", "--by", "launch")
        self.assertEqual([(row["track"], row.get("pid")) for row in report["launches"]], [("GPU 0 stream 0", None)])
        self.assertEqual(report["totals"]["native_time_ns"], 70)

    def test_the_benchmarks_records_verbs_and_requests_are_still_accepted(self):
        command = [sys.executable, harness.ROOT / "bench" / "scale.py", "interpreters", "verbs", "requests", "--sizes", "200"]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("view gpu-timeline: summary", done.stdout)


if __name__ == "__main__":
    harness.main()
