"""gpu-memory on graphs that cannot be copied. Every expected value is worked out from tests/gpu/memory/graphs.cu."""

import harness
from test_memory import WORDS, Recorded, needs_hopper, program


@needs_hopper
class MemoryNodes(Recorded):
    def launches_of(self):
        return {name: kernel["launches"] for name, kernel in self.kernels.items()}

    def test_a_captured_allocation_with_an_update(self):
        self.record(program("graphs"), "pooled")
        self.assertEqual([(row["name"], row["working_set_bytes"], row["global"]["reads"]) for row in self.launches],
                         [("move", 8 * WORDS, WORDS), ("bump", 4 * WORDS, WORDS), ("move", 8 * WORDS, WORDS)] * 6)
        (pool,) = [row for row in self.report("run.mlens", "--by", "object")["objects"] if row.get("use") == "pool"]
        self.expect(pool, copied_in_bytes=6 * 4 * WORDS)

    def test_launches_that_are_left_out(self):
        self.record(program("graphs"), "pooled", options=("--launches", "4:8"))
        self.assertEqual([row["name"] for row in self.launches], ["bump", "move", "move", "bump"])

    def test_a_graph_built_by_hand_changed_and_instantiated_again(self):
        self.record(program("graphs"), "built")
        self.assertEqual(self.launches_of(), {"move": 2 + 2 + 2 + 1 + 2 + 2, "bump": 1 + 1 + 1 + 1 + 1 + 2})
        self.expect(self.kernels["bump"], working_set_bytes=8 * WORDS)
        self.expect(self.kernels["move"], working_set_bytes=16 * WORDS)


@needs_hopper
class MemoryNodesUnderTheSanitizer(MemoryNodes):
    options = ("--engine", "sanitizer")


@needs_hopper
class ConditionalNodes(Recorded):
    def check_loop(self, totals, turns):
        self.expect(totals, launches=2 * (3 * turns + turns // 2 + 1) + 1, working_set_bytes=12 * WORDS + 32,
                    reads=2 * (turns * (WORDS + 2) + turns // 2 * WORDS + WORDS) + WORDS)

    def test_a_loop_with_a_branch(self):
        self.record(program("graphs"), "loop")
        self.check_loop(self.result["totals"], 10)
        self.assertEqual({name: kernel["launches"] for name, kernel in self.kernels.items()},
                         {"bump": 23, "choose": 20, "move": 10, "count_down": 20})

    def test_a_loop_whose_results_outgrow_the_ring(self):
        self.record(program("graphs"), "long-loop")
        self.check_loop(self.result["totals"], 5000)

    def test_one_kernel_of_a_loop_with_a_trace(self):
        self.record(program("graphs"), "loop", options=("--kernel", "move", "--trace"))
        self.assertEqual([row["working_set_bytes"] for row in self.launches], [8 * WORDS] * 10)

    def test_the_sanitizer_engine(self):
        self.record(program("graphs"), "loop", options=("--engine", "sanitizer"))
        self.check_loop(self.result["totals"], 10)

    def test_a_graph_that_the_device_may_update_is_named(self):
        self.record(program("graphs"), "updatable", complete=False)
        self.assertIn("can be updated from the device", self.summary)
        self.expect(self.kernels["bump"], launches=1)


if __name__ == "__main__":
    harness.main()
