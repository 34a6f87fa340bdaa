"""gpu-memory on real hardware. Every expected value is worked out from the kernel's source, or comes from ncu."""

import csv
import io
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import hardware
import harness

N = 1 << 14  # THREADS in accesses.cu
WARPS = N // 32
WORDS = 1024  # in launches.cu
needs_hopper = unittest.skipUnless(hardware.capability() == 90 and hardware.NVCC, "needs an sm_90 GPU and nvcc")


def program(name, *flags):
    return hardware.build(f"tests/gpu/memory/{name}.cu", "-lcuda", *flags)


class Recorded(harness.Case):
    options = ()

    def profile(self, command, options, **keywords):
        """Makes run.mlens, and checks that the program prints what it prints natively. Returns that and the summary."""
        native = subprocess.run(command, capture_output=True, text=True, timeout=120, **keywords)
        self.assertEqual(native.returncode, 0, native.stderr)
        saved = os.environ.get("MEMLENS_SAVE_RECORDS")
        shutil.rmtree(self.dir / "run.mlens.records", ignore_errors=True)
        done = self.memlens("record", "-fo", "run.mlens", "--keep-records", *options, "--", *command, **keywords)
        self.assertEqual(done.stdout, native.stdout)
        if saved:
            folder = Path(saved, self.id().replace(".", "/"))
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(self.dir / "run.mlens.records", folder)
            (folder / "stdout.txt").write_text(done.stdout)
        return done.stdout, done.stderr

    def record(self, *command, options=(), complete=True, **keywords):
        self.output, self.summary = self.profile(command, (*self.options, *options), **keywords)
        self.result = self.report("run.mlens", "--by", "launch")
        self.assertEqual(self.result["profiler"], "gpu-memory")
        self.assertEqual(self.result["complete"], complete, self.result["gaps"])
        self.kernels = {kernel["name"]: kernel for kernel in self.result.get("kernels", [])}
        self.launches = sorted(self.result["launches"], key=lambda launch: launch["launch_index"])

    def expect(self, found, **expected):
        with self.subTest(expected=expected):
            self.assertEqual({key: found.get(key) for key in expected}, expected)

    def expect_kernel(self, name, working_set_bytes=None, **expected):
        with self.subTest(kernel=name):
            self.expect(self.kernels[name]["global"], **expected)
            if working_set_bytes is not None:
                self.expect(self.kernels[name], working_set_bytes=working_set_bytes)


@needs_hopper
class Accesses(Recorded):
    def test_global_memory(self):
        self.record(program("accesses"), "global")
        sizes = {str(size): N for size in (1, 2, 4, 8, 16)}
        self.expect_kernel("widths", reads=5 * N, writes=5 * N, read_bytes=31 * N, write_bytes=31 * N,
                           warp_reads=5 * WARPS, sectors=2 * 31 * WARPS, read_sizes=sizes, write_sizes=sizes,
                           working_set_bytes=2 * 31 * N)
        # The loads touch 1, 32 and 5 sectors a warp, and the store 4.
        self.expect_kernel("patterns", reads=3 * N, sectors=42 * WARPS, working_set_bytes=32 + 32 * N + (4 * N + 32) + 4 * N)
        self.expect_kernel("guarded", reads=1000, writes=500, warp_reads=32, warp_writes=32, sectors=250,
                           working_set_bytes=8000)
        # Round r has the lanes above r, which lie in 4 - (r + 1) // 8 sectors.
        sectors = sum(4 - (r + 1) // 8 for r in range(31)) * WARPS
        self.expect_kernel("divergent", reads=sum(range(32)) * WARPS, warp_reads=31 * WARPS, sectors=sectors + 4 * WARPS,
                           working_set_bytes=32 * sectors + 4 * N)
        self.expect_kernel("atomics", reads=6 * N, writes=6 * N, read_bytes=44 * N, write_bytes=44 * N, requests=6 * WARPS,
                           read_sizes={"4": 3 * N, "8": 2 * N, "16": N}, working_set_bytes=44 * N)
        self.expect_kernel("crowded", reads=52 * N, writes=52 * N, sectors=104 * 4 * WARPS, working_set_bytes=104 * 4 * N)
        self.assertGreater(self.launches[-1]["registers"], 56, "the kernel no longer has to spill")
        self.expect(self.launches[0], read_working_set_bytes=31 * N, written_working_set_bytes=31 * N)
        self.assertRegex(self.summary, r"Uncoalesced access at \S*(accesses\.cu|cases\.cuh):\d+, in patterns: 32.0 sectors")

    def test_counts_beyond_32_bits(self):
        self.record(program("accesses"), "many")
        self.expect_kernel("many", reads=20000 << 18, warp_reads=20000 << 13, sectors=4 * (20001 << 13),
                           working_set_bytes=4096 + (4 << 18))

    def test_distant_addresses_do_not_alias(self):
        self.record(program("accesses"), "distant")
        self.expect_kernel("distant", reads=64, sectors=2 * (3 + 4), working_set_bytes=3 * 32 + 128)

    def test_shared_local_and_generic(self):
        self.record(program("accesses"), "spaces")
        # Strides of 1, 2, 32 and 33 words; then 1, 2 and 8 vectors, in four groups of eight lanes. Each writes and reads.
        conflicts = [launch["shared"]["bank_conflicts"] for launch in self.launches[:7]]
        self.assertEqual(conflicts, [2 * extra for extra in (0, 1, 31, 0, 0, 4 * 1, 4 * 7)])
        self.expect(self.kernels["matrices"]["shared"], writes=32, write_bytes=512, reads=16, read_bytes=256,
                    bank_conflicts=(4 + 2) * 7)
        self.expect_kernel("staged", reads=32, read_bytes=16 * 16 + 16 * 12, working_set_bytes=512 + 128)
        self.expect(self.kernels["staged"]["shared"], writes=64, write_bytes=1024)
        self.expect_kernel("generic", reads=16, writes=16 + 32, working_set_bytes=64 + 128)
        self.expect(self.kernels["generic"]["shared"], reads=8, writes=8, bank_conflicts=0)
        self.expect(self.kernels["generic"]["local"], reads=8, writes=8, sectors=2)

    def test_textures_are_named_as_not_covered(self):
        self.record(program("accesses"), "texture", complete=False)
        self.assertIn("TLD instructions have no probe", self.summary)
        self.expect_kernel("textured", reads=0, writes=32)

    def test_tensor_loads_match_what_arrived(self):
        self.record(program("copies"), "loads")
        arrived = [tuple(map(int, line.split())) for line in self.output.splitlines()]
        counted = [(launch["global"]["read_bytes"], launch["read_working_set_bytes"] // 32) for launch in self.launches]
        self.assertEqual(counted, arrived)
        self.assertEqual({launch["global"]["reads"] for launch in self.launches}, {1})

    def test_bulk_copies_and_a_clipped_store(self):
        self.record(program("copies"), "bulk")
        clipped = 8 * 4 * 2 * 2 * 2
        self.expect_kernel("bulk", reads=300, read_bytes=300 * 4096, writes=600, write_bytes=300 * (4096 + clipped),
                           working_set_bytes=301 * 4096 + clipped)

    def test_a_flood_of_copies_and_a_map_that_changes(self):
        self.record(program("copies"), "hard")
        self.expect_kernel("flood", writes=2 * 768000, write_bytes=2 * 768000 * 32, working_set_bytes=64000 * 32)
        # Two boxes of 1024 and 512 bytes, and the 128 bytes of the map itself.
        self.expect(self.launches[-1], written_working_set_bytes=1024 + 512 + 128)


@needs_hopper
class AccessesWithSpilledRegisters(Accesses):
    options = ("--keep-occupancy",)


@needs_hopper
class Launches(Recorded):
    def check_sets(self):
        self.assertEqual([launch["working_set_bytes"] for launch in self.launches], [4 * WORDS] * 3)
        self.expect(self.kernels["bump"], launches=2, working_set_bytes=6 * WORDS)
        self.expect(self.result["totals"], reads=3 * WORDS, write_bytes=12 * WORDS, working_set_bytes=8 * WORDS)

    def test_working_sets_are_unions(self):
        self.record(program("launches"), "sets")
        self.check_sets()
        self.expect(self.launches[2], grid="4x1x1", block="256x1x1", shared_memory_bytes=100)
        ranges = {row["name"]: (row["launches"], row["working_set_bytes"]) for row in self.result["ranges"]}
        self.assertEqual(ranges, {"outer": (2, 6 * WORDS), "inner": (1, 4 * WORDS)})

    def test_ways_of_building_and_loading(self):
        eager = {**os.environ, "CUDA_MODULE_LOADING": "EAGER"}
        for flags, environment in [(("-arch=compute_75",), None), (("-rdc=true",), None), (("-G",), None), ((), eager),
                                   (("-default-stream=per-thread",), None)]:
            with self.subTest(flags=flags):
                self.record(program("launches", *flags), "sets", env=environment)
                self.check_sets()
                self.record(program("launches", *flags), "variables", "calls", env=environment)
                self.expect_kernel("large_parameters", writes=32)
                self.assertGreaterEqual(self.kernels["calls"]["global"]["reads"], 5 * 32)

    def test_variables_and_calls(self):
        self.record(program("launches"), "variables", "calls")
        self.expect_kernel("no_parameters", writes=3 * 34)
        self.expect_kernel("calls", reads=5 * 32, writes=3 * 32, working_set_bytes=3 * 128)

    def test_the_driver_api_and_kernels_of_one_name(self):
        self.record(program("driver"))
        self.assertEqual([launch["global"]["sectors"] for launch in self.launches], [4, 32, 16])

    def test_a_grid_that_fills_the_gpu_still_fits(self):
        self.record(program("launches"), "cooperative")
        self.assertGreaterEqual(self.kernels["together"]["global"]["reads"], 20 * 2048 * 100)

    def test_kernels_that_wait_for_each_other(self):
        self.record(program("launches"), "handshake")
        self.assertEqual([launch["global"]["writes"] for launch in self.launches], [2, 2])

    def test_more_streams_that_wait_for_each_other_than_lanes_have_memory_for(self):
        self.record(program("launches"), "crowd", env={**os.environ, "CUDA_DEVICE_MAX_CONNECTIONS": "32"})
        self.assertEqual([launch["global"]["writes"] for launch in self.launches], [1] * 24)

    def test_a_kernel_that_never_ends_does_not_hang_the_next(self):
        self.record(program("launches"), "persistent", complete=False)
        self.assertIn("a kernel on another stream kept running", self.summary)
        self.expect(self.kernels["persistent"], launches=1, working_set_bytes=32)

    def test_threads_and_streams(self):
        self.record(program("launches"), "threads")
        self.expect(self.kernels["bump"], launches=2000, working_set_bytes=16 * WORDS)
        self.assertEqual({(row["working_set_bytes"], row["global"]["reads"]) for row in self.launches}, {(4 * WORDS, WORDS)})
        self.assertEqual(len({launch["stream"] for launch in self.launches}), 4)

    def test_a_captured_graph_with_an_update(self):
        self.record(program("launches"), "graph")
        self.expect(self.kernels["bump"], launches=20, working_set_bytes=16 * WORDS)
        self.expect(self.kernels["twice"], launches=10, working_set_bytes=8 * WORDS)
        self.assertEqual({(row["working_set_bytes"], row["global"]["reads"]) for row in self.launches}, {(4 * WORDS, WORDS)})

    def test_a_graph_built_by_hand(self):
        self.record(program("launches"), "built-graph")
        self.expect(self.kernels["bump"], launches=6, working_set_bytes=8 * WORDS)
        self.expect(self.kernels["twice"], launches=5, working_set_bytes=12 * WORDS)

    def test_a_graph_replayed_100000_times(self):
        native = subprocess.check_output([program("launches"), "long-graph"], text=True)
        self.assertEqual(self.memlens("record", "-qo", "run.mlens", "--", program("launches"), "long-graph").stdout, native)
        result = self.report("run.mlens")
        self.assertTrue(result["complete"], result["gaps"])
        self.expect(result["totals"], launches=300000, reads=300000 * WORDS, working_set_bytes=16 * WORDS)

    def test_filters(self):
        self.record(program("launches"), "sets", "graph", options=("--kernel", "twice", "--every", "2"))
        self.assertEqual({name: kernel["launches"] for name, kernel in self.kernels.items()}, {"twice": 6})
        self.record(program("launches"), "sets", options=("--launches", "1:2", "--spaces", "global"))
        self.expect(self.result["totals"], launches=1, working_set_bytes=4 * WORDS, shared=None)

    def test_native_times_give_rates(self):
        self.record(program("launches"), "sets", options=("--time",))
        totals = self.result["totals"]
        self.assertEqual(totals["native_time_ns"], sum(kernel["native_time_ns"] for kernel in self.kernels.values()))
        self.assertAlmostEqual(totals["read_bytes_per_second"] * totals["native_time_ns"] / 1e9, 12 * WORDS, places=3)

    def test_several_contexts_and_processes(self):
        self.record("sh", "-c", f"{program('launches')} reset && {program('launches')} reset")
        self.expect(self.kernels["bump"], launches=4)
        self.assertEqual(len({(launch["pid"], launch["context"]) for launch in self.launches}), 4)

    def test_no_kernel(self):
        done = self.memlens("record", "--", program("launches"), "nothing")
        self.assertIn("recording with gpu-memory", done.stderr)
        self.assertIn("-p cpu-memory", done.stderr)

    def test_a_faulty_kernel_keeps_what_came_before(self):
        self.record(program("launches"), "fault", complete=False)
        self.assertEqual(self.output, "cudaErrorIllegalAddress\n")
        self.expect_kernel("bump", reads=WORDS)

    def test_a_killed_program_keeps_what_came_before(self):
        done = self.memlens("record", "-o", "run.mlens", "--", program("launches"), "killed", status=128 + 9)
        self.assertIn("ended by a signal", done.stderr)
        self.expect(self.report("run.mlens")["totals"], launches=3, working_set_bytes=8 * WORDS)


@needs_hopper
class Alone(Recorded):
    needs_the_whole_gpu = True

    def test_an_autotuner(self):
        self.record(program("launches"), "tuned", options=("--time",), complete=False)
        self.assertIn("the run without probes launched other kernels", self.summary)
        self.record(program("launches"), "tuned", options=("--time", "--wait-for-start"))
        self.assertEqual(list(self.kernels), ["hungry"])

    @hardware.needs_program("ncu")
    def test_plain_loads_and_stores(self):
        command = (hardware.build("bench/gpu/workloads.cu"), "once", "triad", "gather", "naive", "tiled")
        counters = [f"{counter}_{op}.sum" for counter in ("smsp__sass_inst_executed_op_global", "l1tex__t_sectors_pipe_lsu_mem_global_op")
                    for op in ("ld", "st")]
        done = subprocess.run(["ncu", "--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base", "--metrics",
                               ",".join(counters), *command], capture_output=True, text=True)
        if "ERR_NVGPUCTRPERM" in done.stdout:
            self.skipTest("this user may not read the GPU's counters")
        rows = list(csv.DictReader(io.StringIO(done.stdout[done.stdout.index('"ID"'):])))[1:]
        self.record(*command)
        self.assertEqual(len(rows), len(self.launches), done.stdout)
        for row, launch in zip(rows, self.launches):
            loads, stores, load_sectors, store_sectors = (int(row[counter].replace(",", "")) for counter in counters)
            self.expect(launch["global"], warp_reads=loads, warp_writes=stores, sectors=load_sectors + store_sectors)


@needs_hopper
class Frameworks(Recorded):
    def python(self, name, **keywords):
        self.record(sys.executable, harness.ROOT / "tests/gpu/memory/frameworks.py", name, **keywords)

    @hardware.needs_module("torch")
    def test_a_matmul_touches_its_three_matrices(self):
        self.python("matmul")
        matrix = 4096 * 4096 * 2
        launch = max(self.launches, key=lambda launch: launch["global"]["read_bytes"])
        self.assertIn(launch["working_set_bytes"] - 3 * matrix, range(4096))
        self.assertIn(launch["global"]["write_bytes"] - matrix, range(1 << 16))

    @hardware.needs_module("torch")
    def test_a_matmul_with_more_copies_than_the_journal_holds(self):
        self.python("wide_matmul")
        launch = max(self.launches, key=lambda launch: launch["global"]["read_bytes"])
        self.assertIn(launch["working_set_bytes"] - 2 * 16384 * (4096 + 16384), range(4096))

    @hardware.needs_module("torch")
    def test_training_steps(self):
        self.python("training")
        self.assertGreater(self.result["totals"]["launches"], 100)

    @hardware.needs_module("torch")
    def test_a_python_child(self):
        self.python("child")
        self.assertEqual(self.result["totals"]["write_bytes"], 2 * 4 * 1000)

    @hardware.needs_module("torch")
    def test_pytorchs_profiler_is_named(self):
        done = self.memlens("record", "-o", "run.mlens", "--", sys.executable, harness.ROOT / "tests/gpu/memory/frameworks.py", "profiled")
        self.assertIn("PyTorch's profiler", done.stderr)
        self.assertFalse(self.report("run.mlens")["complete"])

    @hardware.needs_module("triton")
    def test_triton(self):
        self.python("triton")
        strided = [launch["read_working_set_bytes"] for launch in self.launches if launch["name"] == "pick"]
        self.assertEqual(strided, [4 * 1000, 32 * 1000])

    @hardware.needs_module("jax")
    def test_jax(self):
        self.python("jax")
        self.assertGreaterEqual(self.result["totals"]["working_set_bytes"], 4 << 20)

    @hardware.needs_module("cupy")
    def test_cupy(self):
        self.python("cupy")
        self.expect_kernel("doubled", reads=1000, writes=1000, working_set_bytes=8000)


if __name__ == "__main__":
    harness.main()
