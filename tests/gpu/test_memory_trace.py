"""gpu-memory's --trace, --reuse and --activity on real hardware."""

import re
import sys

import hardware
import harness
import sampled
import traces
from test_memory import Recorded, needs_hopper, program

FLOOD_WARPS = (1 << 22) // 32  # in traced.cu
FLOOD_ROUNDS = 24


@needs_hopper
class Traces(Recorded):
    options = ("--trace",)

    def record_and_check(self, *command, **keywords):
        self.record(*command, **keywords)
        rows = traces.read(self, "run.mlens")
        traces.check_against_counters(self, rows, self.launches)
        self.assertEqual(self.result["totals"]["traced_accesses"], len(rows))
        return rows

    def test_addresses_are_those_of_the_source(self):
        rows = self.record_and_check(program("traced"), "shapes", options=("--reuse", "--activity", "--keep-records"))
        sampled.save_records(self.dir / "run.mlens.records", "memory-trace")
        traces.check_shapes(self, rows, int(re.search(r"memory at (\w+)", self.summary)[1], 16))
        traces.check_reuse(self, rows, self.result["totals"])
        traces.check_activity(self, rows, "run.mlens")

    def test_every_kind_of_access(self):
        self.record_and_check(program("accesses"), "global", "spaces", "distant")

    def test_bulk_and_tensor_copies(self):
        rows = self.record_and_check(program("copies"), "loads", "bulk")
        self.assertEqual(sum(row.kernel == "bulk" and row.size == 0 for row in rows), 3 * 300)

    def test_concurrent_streams(self):
        self.record_and_check(program("launches"), "threads")

    def test_graphs_with_a_filter(self):
        self.record_and_check(program("launches"), "graph", "built-graph")
        self.record_and_check(program("launches"), "graph", options=("--every", "3"))

    def test_several_contexts(self):
        self.record_and_check(program("launches"), "reset", options=("--reuse", "--activity"))
        self.assertEqual(32 * self.result["totals"]["first_touches"], self.result["totals"]["working_set_bytes"])

    def test_more_than_the_ring_holds(self):
        self.record(program("traced"), "flood", options=("--reuse",))
        touches = FLOOD_ROUNDS * (4 * FLOOD_WARPS + 1)
        self.expect(self.result["totals"], traced_accesses=FLOOD_ROUNDS * (FLOOD_WARPS + 1), line_touches=touches,
                    first_touches=4 * FLOOD_WARPS + 1)


@needs_hopper
class TracesWithSpilledRegisters(Traces):
    options = ("--trace", "--keep-occupancy")


@needs_hopper
class AStoppedHost(harness.Case):
    def record(self, case):
        done = self.memlens("record", "--trace", "-o", "run.mlens", "--", program("traced"), case)
        self.assertEqual(done.stdout, "4d\n")
        self.summary = done.stderr
        result = self.report("run.mlens")
        self.assertEqual(result["totals"]["requests"], 4 * FLOOD_ROUNDS * (FLOOD_WARPS + 1))
        return result

    def test_a_pause_loses_nothing(self):
        result = self.record("paused")
        self.assertTrue(result["complete"], result["gaps"])
        self.assertEqual(result["totals"]["traced_accesses"], result["totals"]["requests"])

    def test_the_gpu_does_not_wait_for_good(self):
        self.assertFalse(self.record("gone")["complete"])
        self.assertIn("not in the trace", self.summary)


@needs_hopper
class Frameworks(Recorded):
    @hardware.needs_module("torch")
    def test_a_matmul_reuses_its_three_matrices(self):
        self.record(sys.executable, harness.ROOT / "tests/gpu/memory/frameworks.py", "matmul", options=("--reuse",))
        totals = self.result["totals"]
        self.assertEqual((32 * totals["first_touches"], totals["line_touches"]), (totals["working_set_bytes"], totals["sectors"]))


if __name__ == "__main__":
    harness.main()
