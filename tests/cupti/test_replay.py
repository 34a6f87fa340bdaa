"""Records saved from an H100: the hardware tests' own checks, and the same records damaged."""

import os
import random

import harness
import sampled


class Stalls(sampled.StallChecks, sampled.Replayed):
    pass


class Timeline(sampled.TimelineChecks, sampled.Replayed):
    pass


class Counters(sampled.CounterChecks, sampled.Replayed):
    pass


class Damage(harness.Case):
    ROUNDS = int(os.environ.get("MEMLENS_FUZZ_ROUNDS", "25"))

    def test_damaged_records_never_crash_the_import(self):
        chance = random.Random(int(os.environ.get("MEMLENS_FUZZ_SEED", "1")))
        environment = {**os.environ, "NVDISASM": "/absent"}
        for name in ("stalls-serialized", "timeline", "counters"):
            folder = sampled.unpack(name, self.dir / name)
            originals = {path: path.read_bytes().rstrip(b"\0") for path in sorted(folder.glob("*.rec"))}
            for round_number in range(self.ROUNDS):
                for path, original in originals.items():
                    data = bytearray(original)
                    for _ in range(chance.choice([1, 4, 30])):
                        data[chance.randrange(16, len(data))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
                    path.write_bytes(data[: chance.choice([len(data), len(data), chance.randrange(len(data))])])
                with self.subTest(name=name, round=round_number):
                    self.memlens("import", "-f", "-o", "a.mlens", folder, env=environment, errors="replace", timeout=60)

    def test_a_cut_stream_keeps_its_start_and_says_so(self):
        folder = sampled.unpack("counters", self.dir)
        (path,) = folder.glob("gpu.*.rec")
        path.write_bytes(path.read_bytes().rstrip(b"\0")[:-40])
        self.memlens("import", "-o", "a.mlens", folder)
        report = self.report("a.mlens")
        self.assertEqual((report["complete"], report["totals"]["launches"]), (False, 3))


if __name__ == "__main__":
    harness.main()
