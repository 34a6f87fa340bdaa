"""Records saved from an H100: the hardware tests' own checks, and the same records damaged."""


import harness
import sampled


class Stalls(sampled.StallChecks, sampled.Replayed):
    pass


class Timeline(sampled.TimelineChecks, sampled.Replayed):
    pass


class Counters(sampled.CounterChecks, sampled.Replayed):
    pass


class Damage(harness.Case):
    def test_a_cut_stream_keeps_its_start_and_says_so(self):
        folder = sampled.unpack("counters", self.dir)
        (path,) = folder.glob("gpu.*.rec")
        path.write_bytes(path.read_bytes().rstrip(b"\0")[:-40])
        self.memlens("import", "-o", "a.mlens", folder)
        report = self.report("a.mlens")
        self.assertEqual((report["complete"], report["totals"]["launches"]), (False, 3))


if __name__ == "__main__":
    harness.main()
