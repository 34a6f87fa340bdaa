"""gpu-memory on rare ways of launching: it counts them, or says that it could not. See tests/gpu/memory/unusual.cu."""

import harness
from test_memory import WORDS, Recorded, needs_hopper, program


@needs_hopper
class Unusual(Recorded):
    def launch(self, case, missing=None):
        self.record(program("unusual", "-rdc=true"), case, complete=not missing)
        self.assertRegex(" ".join(self.summary.split()), missing or ".")

    def test_a_cluster_reads_its_neighbours_shared_memory(self):
        self.launch("cluster")
        self.expect_kernel("neighbours", reads=WORDS, writes=WORDS)
        self.expect(self.kernels["neighbours"]["shared"], reads=WORDS, writes=WORDS, bank_conflicts=0)

    def test_green_contexts(self):
        self.launch("green")
        self.expect_kernel("bump", reads=3 * WORDS, working_set_bytes=4 * WORDS)

    def test_what_is_not_covered_is_named(self):
        for case, missing in [("nested", "launches kernels from the device|does not know"),
                              ("device-graph", "launched from the device"), ("deprecated", "cuLaunchGrid")]:
            self.launch(case, missing)
            self.expect_kernel("bump", reads=WORDS)


@needs_hopper
class UnusualUnderTheSanitizer(Unusual):
    options = ("--engine", "sanitizer")


if __name__ == "__main__":
    harness.main()
