"""gpu-memory's hardware tests, with no GPU: the same expectations, on the records that those tests left on an H100.

To renew records.tar.xz, run tests/gpu/test_memory.py with MEMLENS_SAVE_RECORDS naming a folder, and pack the folders of the
tests that are listed here.
"""

import sys
import tarfile
from pathlib import Path
from unittest import mock

import harness

sys.path.insert(0, str(harness.ROOT / "tests" / "gpu"))
import test_memory  # noqa: E402

REPLAYED = {
    test_memory.Accesses: [
        "test_global_memory",
        "test_counts_beyond_32_bits",
        "test_shared_local_and_generic",
        "test_textures_are_named_as_not_covered",
        "test_tensor_loads_match_what_arrived",
        "test_bulk_copies_and_a_clipped_store",
    ],
    test_memory.Launches: [
        "test_working_sets_are_unions",
        "test_the_driver_api_and_kernels_of_one_name",
        "test_a_captured_graph_with_an_update",
        "test_native_times_give_rates",
        "test_several_contexts_and_processes",
        "test_a_faulty_kernel_keeps_what_came_before",
    ],
}


class Replay(test_memory.Recorded):
    check_sets = test_memory.Launches.check_sets

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(test_memory, "program", lambda name, *flags: name))

    def unpack(self, test):
        with tarfile.open(Path(__file__).with_name("records.tar.xz")) as archive:
            members = [member for member in archive if member.isfile() and member.name.startswith(f"{test}/")]
            (self.dir / test).mkdir()
            for member in members:
                (self.dir / member.name).write_bytes(archive.extractfile(member).read())
        return self.dir / test

    def profile(self, command, options, **keywords):
        folder = self.unpack(self._testMethodName)
        self.memlens("import", "-o", "run.mlens", folder)
        return (folder / "stdout.txt").read_text(), self.memlens("report", "run.mlens").stdout

    def test_every_table_in_every_format(self):
        self.memlens("import", "-o", "run.mlens", self.unpack("test_global_memory"))
        total = self.report("run.mlens")["totals"]["read_bytes"]
        for kind, key in [("kernel", "kernels"), ("launch", "launches"), ("line", "lines"), ("instruction", "instructions")]:
            rows = self.report("run.mlens", "--by", kind)[key]
            self.assertEqual(sum(row.get("global", {}).get("read_bytes", 0) for row in rows), total, kind)
            lines = self.memlens("report", "run.mlens", "--by", kind, "--format", "csv").stdout.splitlines()
            self.assertEqual(len(lines), len(rows) + 1)
            self.assertIn("read_bytes", self.memlens("report", "run.mlens", "--by", kind).stdout)

    def test_cut_records_keep_their_whole_launches(self):
        folder = self.unpack("test_a_captured_graph_with_an_update")
        (stream,) = folder.glob("gpu.*.rec")
        stream.write_bytes(stream.read_bytes().rstrip(b"\0")[:-1500])
        self.memlens("import", "-o", "run.mlens", folder)
        result = self.report("run.mlens")
        self.assertFalse(result["complete"])
        self.assertIn(result["totals"]["launches"], range(10, 30))
        self.assertEqual(result["totals"]["reads"], result["totals"]["launches"] * test_memory.WORDS)


for source, names in REPLAYED.items():
    for name in names:
        setattr(Replay, name, getattr(source, name))

if __name__ == "__main__":
    harness.main()
