"""What gpu-memory must say of tests/gpu/memory/objects.cu, live or replayed. Every value is worked out from its source."""

import csv
import io

import harness

MIB = 1 << 20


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
