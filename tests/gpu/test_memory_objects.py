"""gpu-memory's objects and heat map, on real hardware and from records saved on an H100. Every expected value is worked
out from tests/gpu/memory/objects.cu."""

import csv
import io
import os
import random
import re
import sys

import cuda
import harness
import sampled

SOURCE = "tests/gpu/memory/objects.cu"
MIB = 1 << 20
LINES = {match[1]: number for number, line in enumerate((harness.ROOT / SOURCE).read_text().splitlines(), 1)
         if (match := re.search(r"; +// (.+)", line))}


class Objects(harness.Case):
    def load(self, complete=True):
        self.result = self.report("run.mlens", "--by", "object")
        self.assertEqual(self.result["complete"], complete, self.result["gaps"])
        self.objects = [row for row in self.result["objects"] if row["memory"] != "variable"]
        self.variables = {row["name"]: row for row in self.result["objects"] if row["memory"] == "variable"}
        self.findings = [finding["text"] for finding in self.result["findings"] if "nused allocation at" in finding["text"]]

    def expect(self, row, size, touched, read, written, **others):
        expected = {"allocation_bytes": size, "working_set_bytes": touched, "read_working_set_bytes": read,
                    "written_working_set_bytes": written, "untouched_bytes": size - touched, **others}
        with self.subTest(name=row["name"]):
            self.assertEqual({key: row.get(key) for key in expected}, expected)

    def check_uses(self, source, output, unused, left, right):
        # Each of 256 Ki threads reads a sector of its own.
        self.expect(source, 16 * MIB, 8 * MIB, 8 * MIB, 0, use="read-only", read_by="move", written_by="", memory="device")
        self.expect(output, 2 * MIB, MIB, 0, MIB, use="write-only", read_by="", written_by="move")
        self.expect(unused, 3 * MIB, 0, 0, 0, use="unused", read_by="", written_by="")
        self.expect(left, 1030, 6, 6, 0, read_by="move", written_by="")
        self.expect(right, 1024, 1024, 0, 1024, read_by="", written_by="fill; move")

    def check_lives(self, first, second, third):
        self.assertEqual({first["address"], second["address"]}, {third["address"]}, "the addresses were not reused")
        self.expect(first, 4 * MIB, 4 * MIB, 0, 4 * MIB, written_by="fill")
        self.expect(second, 4 * MIB, 0, 0, 0, written_by="")
        self.expect(third, 4 * MIB, 2 * MIB, MIB, MIB, use="read-write", read_by="move", written_by="move")

    def check_copies(self, pinned, copied, filled, pitched, registered, volume):
        self.expect(pinned, MIB, MIB // 2, MIB // 2, 1280, memory="pinned", copied_out_bytes=3 * MIB // 2, read_by="(copy)")
        self.expect(copied, MIB, 3 * MIB // 4, MIB // 2, MIB // 2, copied_in_bytes=3 * MIB // 2, copied_out_bytes=MIB // 2)
        self.expect(filled, 300 * MIB, 280 * MIB + MIB // 2, 0, 280 * MIB + MIB // 2, use="write-only")
        self.expect(pitched, 102400, 7680, 1280, 6400, memory="pitched")
        self.expect(registered, MIB, 0, 0, 0, memory="registered")
        self.expect(volume, 512 * 8 * 4, 64 * 3 * 2, 0, 64 * 3 * 2)

    def check_graph(self, source, target, never):
        self.expect(source, MIB, 3 * MIB // 4, MIB // 4, 3 * MIB // 4, written_by="fill; (copy)", copied_in_bytes=5 * MIB // 2)
        self.expect(target, MIB, MIB // 4, 0, MIB // 4, copied_in_bytes=5 * MIB // 4)
        self.expect(never, MIB, 0, 0, 0)

    def check_pool(self, pool):
        self.assertEqual((pool["name"], pool["use"], pool["written_by"]), ("cudaMallocAsync pool", "pool", "fill"))
        self.assertEqual((pool["allocation_bytes"], pool["working_set_bytes"]), (64 * MIB, MIB))
        self.assertIsNone(pool.get("untouched_bytes"))

    def heat(self):
        """For each launch, the bytes by row."""
        text = self.memlens("export", "run.mlens", "--format", "csv", "--metric", "touched_bytes").stdout
        names, *samples = csv.reader(io.StringIO(text))
        return [{int(name, 16): int(value) for name, value in zip(names[1:], sample[1:]) if int(value)} for sample in samples]

    def check_sweep(self, swept, launches):
        self.assertEqual(len(launches), 8)
        for i, rows in enumerate(launches):
            start = swept["address"] + i * 8 * MIB
            self.assertEqual(sum(rows.values()), 8 * MIB)
            self.assertIn(start - min(rows), range(8 * MIB))
            self.assertIn(start + 8 * MIB - max(rows), range(1, 8 * MIB + 1))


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

    def test_damaged_records_never_crash_the_import(self):
        chance = random.Random(int(os.environ.get("MEMLENS_FUZZ_SEED", "1")))
        (path,) = self.folder.glob("gpu.*.rec")
        original = path.read_bytes().rstrip(b"\0")
        for round_number in range(int(os.environ.get("MEMLENS_FUZZ_ROUNDS", "40"))):
            data = bytearray(original)
            for _ in range(chance.choice([1, 4, 30])):
                data[chance.randrange(16, len(data))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
            path.write_bytes(data)
            with self.subTest(round=round_number):
                self.replay(errors="replace", timeout=60)


@cuda.needs_gpu
class Recorded(Objects):
    def record(self, *cases, options=(), flags=("-g",), complete=True, status=0):
        program = cuda.build(SOURCE, "-lcuda", *flags)
        self.memlens("record", "-fo", "run.mlens", *options, "--", program, *cases, status=status)
        self.load(complete)

    def at(self, *names):
        return [row for name in names for row in self.objects if row.get("line") == LINES[name]]

    def test_uses_and_findings(self):
        self.record("uses")
        self.check_uses(*self.at("input", "output", "unused", "left", "right"))
        self.assertRegex(self.at("input")[0]["name"], rf"^uses.* \(objects\.cu:{LINES['input']}\)$")
        found = [re.search(r"^(\w+).*objects\.cu:(\d+): .* touched (\S+ MiB)", text).groups() for text in self.findings]
        self.assertEqual(found, [("Partly", str(LINES["input"]), "8.00 MiB"), ("Unused", str(LINES["unused"]), "3.00 MiB"),
                                 ("Partly", str(LINES["output"]), "1.00 MiB")])

    def test_a_site_with_no_line_has_its_function(self):
        self.record("uses", flags=())
        self.check_uses(*self.objects)
        self.assertRegex(self.findings[0], r"at uses.* \(objects\+0x\w+\) \(no line: build with -g\)")

    def test_each_life_is_an_object(self):
        self.record("uses", "lives")
        self.check_lives(*self.at("life"))

    def test_copies_and_memsets(self):
        self.record("copies", "volume")
        self.check_copies(*self.at("pinned", "copied", "set", "pitched", "registered", "volume"))

    def test_copies_in_a_graph_count_when_it_runs(self):
        self.record("uses", "graph")
        self.check_graph(*self.at("graph source", "graph target", "only captured"))

    def test_managed_mapped_and_variables(self):
        self.record("kinds")
        managed, low, high = self.at("managed", "mapped")
        self.expect(managed, MIB, 1024, 0, 1024, memory="managed")
        self.expect(low, 2 * MIB, MIB, 0, MIB, memory="mapped")
        self.expect(high, 2 * MIB, 2 * MIB, 0, 2 * MIB)
        self.expect(self.variables["table"], 4096, 1024, 1024, 32, memory="variable", read_by="look_up", written_by="(copy)")
        self.expect(self.variables["spare"], MIB, 0, 0, 0)
        self.assertNotIn("factor", self.variables)
        self.assertIn("Unused allocation in the variable spare", str(self.result["findings"]))

    def test_a_stream_ordered_pool_is_no_waste(self):
        self.record("pool")
        self.check_pool(*self.objects)
        self.assertEqual(self.findings, [])

    def test_many_small_objects_on_several_threads(self):
        self.record("many")
        rows = [(row["working_set_bytes"], row["written_by"]) for row in self.at("many")]
        self.assertEqual((len(rows), set(rows)), (2400, {(1024, "fill")}))
        self.assertRegex("\n".join(self.findings), r"^Partly unused.* 2.34 MiB of 4.69 MiB, over 2400 allocations[^\n]*$")

    def test_a_second_context_starts_afresh(self):
        self.record("uses", "reset", "uses")
        for life in (0, 1):
            self.check_uses(*self.at("input", "output", "unused", "left", "right")[life::2])

    def test_a_filter_leaves_untouched_bytes_unknown(self):
        self.record("uses", options=("--kernel", "fill"))
        self.expect(*self.at("right"), 1024, 1024, 0, 1024, untouched_bytes=None, use=None, written_by="fill")
        self.assertEqual(self.findings, [])

    def test_a_killed_program_keeps_its_objects(self):
        self.record("sweep", "killed", complete=False, status=128 + 9)
        self.expect(*self.at("swept"), 64 * MIB, 64 * MIB, 0, 64 * MIB, untouched_bytes=None, written_by="fill")

    def test_the_heat_map_follows_a_sweep(self):
        self.record("sweep")
        self.check_sweep(*self.at("swept"), self.heat())

    def check_framework(self, case, name):
        script = harness.ROOT / "tests/gpu/memory/frameworks.py"
        self.memlens("record", "-o", "run.mlens", "--", sys.executable, "-E", script, case)
        self.load()
        self.assertIn(name, [row["name"] for row in self.objects if row["use"] == "pool" and row["written_by"]])
        self.assertEqual(self.findings, [])

    @cuda.needs_module("torch")
    def test_pytorchs_pool(self):
        self.check_framework("matmul", "PyTorch pool")

    @cuda.needs_module("jax")
    def test_jaxs_pool(self):
        self.check_framework("jax", "JAX pool")

    @cuda.needs_module("cupy")
    def test_cupys_pool(self):
        self.check_framework("cupy", "CuPy pool")


if __name__ == "__main__":
    harness.main()
