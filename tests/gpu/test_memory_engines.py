"""gpu-memory's sanitizer engine on real hardware: it passes the inline engine's tests, and the two engines agree."""

import sys
import unittest

import hardware
import harness
import test_memory
from test_memory import WORDS, needs_hopper, program

SANITIZER = ("--engine", "sanitizer")
SPACES = ("global", "shared", "local")


def counted(row):
    """A row's traffic and working sets. Only the inline engine has zeros for instructions that never ran."""
    numbers = {(space, key): value for space in SPACES for key, value in (row.get(space) or {}).items()}
    numbers |= {key: value for key, value in row.items() if key.endswith("working_set_bytes")}
    return {key: value for key, value in numbers.items() if value}


def is_of_a_partial_copy(name, key):
    return name.startswith(("staged", "LDGSTS")) and key[1].startswith(("read_bytes", "ideal_sectors"))


def passes_too(inline, *names):
    """Gives a class those of the inline engine's tests."""
    def add(case):
        for name in names:
            setattr(case, f"test_{name}", getattr(inline, f"test_{name}"))
        return needs_hopper(case)
    return add


@passes_too(test_memory.Accesses, "global_memory", "distant_addresses_do_not_alias", "shared_local_and_generic",
            "textures_are_named_as_not_covered")
class Accesses(test_memory.Recorded):
    options = SANITIZER

    def record(self, *command, **keywords):
        super().record(*command, **{"complete": "spaces" not in command, **keywords})

    def expect_kernel(self, name, **expected):
        """The API reports a cp.async that reads part of its 16 bytes as one that reads them all."""
        super().expect_kernel(name, **(expected | {"read_bytes": 32 * 16} if name == "staged" else expected))

    def test_tensor_loads_are_named_as_not_covered(self):
        self.record(program("copies"), "loads", complete=False)
        self.assertIn("UTMALDG instructions have no probe", self.summary)

    def test_bulk_copies_are_counted(self):
        self.record(program("copies"), "bulk", complete=False)
        self.assertIn("UTMASTG instructions have no probe", self.summary)
        self.expect_kernel("bulk", reads=300, read_bytes=300 * 4096, writes=300, write_bytes=300 * 4096,
                           working_set_bytes=301 * 4096)


@passes_too(test_memory.Launches, "working_sets_are_unions", "ways_of_building_and_loading", "variables_and_calls",
            "the_driver_api_and_kernels_of_one_name", "a_grid_that_fills_the_gpu_still_fits",
            "kernels_that_wait_for_each_other", "threads_and_streams", "a_captured_graph_with_an_update",
            "a_graph_built_by_hand", "filters", "native_times_give_rates", "several_contexts_and_processes",
            "a_faulty_kernel_keeps_what_came_before", "a_killed_program_keeps_what_came_before")
class Launches(test_memory.Recorded):
    options = SANITIZER
    check_sets = test_memory.Launches.check_sets

    def test_a_kernel_that_never_ends_does_not_hang_the_next(self):
        """Both kernels are in one module, which is patched before either runs."""
        self.record(program("launches"), "persistent")
        self.expect_kernel("bump", reads=WORDS)

    def test_a_module_is_patched_and_restored_among_running_launches(self):
        self.record(program("launches"), "threads", options=("--every", "100"))
        self.assertEqual([launch["global"]["reads"] for launch in self.launches], [WORDS] * 20)

    def test_overlapping_launches_of_one_kernel_stay_apart(self):
        self.record(program("overlap"))
        self.assertEqual([launch["global"]["reads"] for launch in self.launches], [32, 64, 96, 128] * 2)

    def test_a_graph_runs_unmeasured_before_and_after(self):
        self.record(program("launches"), "sets", "graph", options=("--launches", "9:15"))
        self.assertEqual([launch["global"]["reads"] for launch in self.launches], [WORDS] * 6)


@passes_too(test_memory.Frameworks, "triton", "cupy")
class Frameworks(test_memory.Recorded):
    options = SANITIZER
    python = test_memory.Frameworks.python

    @hardware.needs_module("torch")
    def test_a_matmul_is_marked_incomplete(self):
        self.python("matmul", complete=False)
        self.assertIn("UTMALDG instructions have no probe", self.summary)


@needs_hopper
class Agreement(test_memory.Recorded):
    def counts(self, engine, command, left_out):
        self.record(*command, options=("--engine", engine), complete=engine == "inline" or "spaces" not in command)
        sites = self.report("run.mlens", "--by", "instruction")["instructions"]
        rows = [(row["name"], counted(row)) for row in [*self.launches, *sites] if counted(row)]
        rows = [(name, {key: value for key, value in numbers.items() if not left_out(name, key)}) for name, numbers in rows]
        # The engines list a kernel's functions in different orders.
        return rows[:len(self.launches)] + sorted(rows[len(self.launches):], key=lambda row: (row[0], sorted(map(str, row[1].items()))))

    def agree(self, *command, left_out=lambda name, key: False):
        inline, sanitizer = self.counts("inline", command, left_out), self.counts("sanitizer", command, left_out)
        self.assertGreater(len(inline), 1)
        for tested, expected in zip(inline, sanitizer):
            self.assertEqual(tested, expected)
        self.assertEqual(len(inline), len(sanitizer))

    def test_global_memory(self):
        self.agree(program("accesses"), "global", "distant")

    def test_other_spaces(self):
        self.agree(program("accesses"), "spaces", left_out=is_of_a_partial_copy)

    def test_launches(self):
        self.agree(program("launches"), "sets", "variables", "calls", "graph", "built-graph")

    def test_separately_compiled_functions(self):
        self.agree(program("launches", "-rdc=true"), "calls")

    def test_unoptimised_code(self):
        self.agree(program("launches", "-G"), "sets", "variables", "calls")

    def test_the_driver_api(self):
        self.agree(program("driver"))

    def test_the_benchmarks(self):
        self.agree(hardware.build("bench/gpu/workloads.cu"), "once", "triad", "gather", "naive", "tiled")

    @hardware.needs_module("triton")
    def test_triton(self):
        self.agree(sys.executable, harness.ROOT / "tests/gpu/memory/frameworks.py", "triton")

    @hardware.needs_module("torch")
    def test_the_launches_of_a_training_step_that_both_can_see(self):
        command = (sys.executable, harness.ROOT / "tests/gpu/memory/frameworks.py", "training")
        runs = []
        for engine in ("inline", "sanitizer"):
            self.memlens("record", "-fo", "run.mlens", "--engine", engine, "--", *command)
            runs.append(self.report("run.mlens", "--by", "launch"))
        visible = {kernel["name"] for kernel in runs[1]["kernels"] if kernel.get("complete", True)}
        inline, sanitizer = ([row for row in sorted(run["launches"], key=lambda row: row["launch_index"]) if row["name"] in visible]
                             for run in runs)
        self.assertGreater(len(inline), 100)
        self.assertEqual(len(inline), len(sanitizer))
        self.assertEqual({tested["name"] for tested, expected in zip(inline, sanitizer) if counted(tested) != counted(expected)}, set())


@unittest.skipUnless(hardware.capability() in (80, 86, 89, 90), "needs a GPU that has inline probes")
class Doctor(harness.Case):
    def test_verify(self):
        self.assertIn("The engines agree on this GPU", self.memlens("doctor", "--verify").stdout)


if __name__ == "__main__":
    harness.main()
