"""gpu-memory's objects and heat map, from records saved on an H100."""

import os

import harness
import sampled
from objects import Objects


class Replayed(Objects):
    """The records of `objects uses lives copies volume graph sweep pool`. The program is not here, so its objects have no
    lines, and go by their order."""

    def setUp(self):
        super().setUp()
        self.folder = sampled.unpack("memory-objects", self.dir)

    def replay(self, **keywords):
        self.memlens("import", "-fo", "run.mlens", self.folder, env={**os.environ, "NVDISASM": "/absent"}, **keywords)

    def test_objects_findings_and_heat(self):
        self.replay()
        self.load()
        self.check_uses(*self.objects[:5])
        self.check_lives(*self.objects[5:8])
        self.check_copies(*self.objects[8:14])
        self.check_graph(*self.objects[14:17])
        self.check_pool(*self.objects[18:])
        self.assertRegex(self.findings[0], r"^Partly unused allocation at place \d+ in objects .* 8.00 MiB of 16.00 MiB")
        heat = self.heat()
        self.check_sweep(self.objects[17], heat[-18:-10])
        launches = sorted(self.report("run.mlens", "--by", "launch")["launches"], key=lambda launch: launch["launch_index"])
        self.assertEqual([sum(rows.values()) for rows in heat], [launch["working_set_bytes"] for launch in launches])

    def test_a_cut_stream_calls_nothing_unused(self):
        (path,) = self.folder.glob("gpu.*.rec")
        path.write_bytes(path.read_bytes().rstrip(b"\0")[:-200])
        self.replay()
        self.load(complete=False)
        self.assertEqual((self.findings, {row.get("untouched_bytes") for row in self.objects}), ([], {None}))


if __name__ == "__main__":
    harness.main()
