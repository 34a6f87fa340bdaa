"""gpu-memory on calls through pointers. Every expected value is worked out from tests/gpu/memory/pointers.cu."""

import harness
from test_memory import Recorded, needs_hopper, program

TABLE_SECTOR = 32  # `readers`, or a table of virtual functions, or the object that points to one


@needs_hopper
class WholeProgram(Recorded):
    flags = ()

    def call(self, *cases, **keywords):
        self.record(program("pointers", *self.flags), *cases, **keywords)

    def test_lanes_that_call_different_functions(self):
        # Each lane reads its pointer and a word. Lanes 0, 2... 30 at a stride of 1 touch 4 sectors, and the odd ones at a
        # stride of 2 touch those and 4 more.
        for case in ("table", "swapped"):
            self.call(case)
            self.expect_kernel("from_table", reads=64, writes=32, working_set_bytes=TABLE_SECTOR + 8 * 32 + 128)
            self.expect_kernel("compare", writes=1)

    def test_virtual_functions(self):
        self.call("virtual")
        self.assertEqual([(row["global"]["reads"], row["read_working_set_bytes"]) for row in self.launches[1:]],
                         [(3 * 32, 2 * TABLE_SECTOR + 128), (3 * 32, 2 * TABLE_SECTOR + 512)])


@needs_hopper
class SeparatelyCompiled(WholeProgram):
    flags = ("-rdc=true",)

    def test_a_function_that_no_variable_starts_out_with_is_named(self):
        self.call("replaced", complete=False)
        self.assertIn("through pointers that memlens could not follow", " ".join(self.summary.split()))
        self.expect_kernel("from_table", reads=32 + 16)


@needs_hopper
class SeparatelyCompiledWithSpilledRegisters(SeparatelyCompiled):
    options = ("--keep-occupancy",)


@needs_hopper
class SeparatelyCompiledUnderTheSanitizer(WholeProgram):
    flags = ("-rdc=true",)
    options = ("--engine", "sanitizer")

    def test_a_function_that_no_variable_starts_out_with(self):
        self.call("replaced")
        self.expect_kernel("from_table", reads=64)


if __name__ == "__main__":
    harness.main()
