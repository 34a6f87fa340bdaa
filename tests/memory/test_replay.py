"""gpu-memory's hardware tests, with no GPU: the same expectations, on the records that those tests left on an sm_90 GPU.

To renew records.tar.xz, run `make test-gpu TESTS=test_memory` with MEMLENS_SAVE_RECORDS naming a folder, and pack the
folders of the tests that are listed here.
"""

import sys
import tarfile
from pathlib import Path
from unittest import mock

import harness

sys.path.insert(0, str(harness.ROOT / "tests" / "gpu"))
import test_memory  # noqa: E402
import test_memory_grafts  # noqa: E402
import test_memory_pointers  # noqa: E402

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
    test_memory_grafts.MemoryNodes: ["test_a_captured_allocation_with_an_update"],
    test_memory_grafts.ConditionalNodes: ["test_a_loop_with_a_branch"],
    test_memory_pointers.SeparatelyCompiled: ["test_a_function_that_no_variable_starts_out_with_is_named"],
}


class Replay(test_memory.Recorded):
    check_sets = test_memory.Launches.check_sets
    check_loop = test_memory_grafts.ConditionalNodes.check_loop
    call, flags = test_memory_pointers.WholeProgram.call, ()

    def setUp(self):
        super().setUp()
        for module in (test_memory, test_memory_grafts, test_memory_pointers):
            self.enterContext(mock.patch.object(module, "program", lambda name, *flags: name))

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


for test in [getattr(source, name) for source, names in REPLAYED.items() for name in names]:
    setattr(Replay, test.__name__, test)

if __name__ == "__main__":
    harness.main()
