"""Records of a traced run on an H100. To save them again, run tests/gpu/test_memory_trace.py with MEMLENS_SAVE_RECORDS
naming a folder, and copy its file to tests/cupti/records."""

import json
import os

import harness
import sampled
import traces

CHUNK = 64 + 24  # MEMORY_RECORD_TRACE


class Replay(harness.Case):
    def setUp(self):
        super().setUp()
        self.records = sampled.unpack("memory-trace", self.dir)
        (self.stream,) = self.records.glob("gpu.*.rec")

    def load(self, **keywords):
        self.memlens("import", "-fo", "a.mlens", self.records, env={**os.environ, "NVDISASM": "/absent"}, **keywords)
        return self.report("a.mlens")

    def test_the_trace_and_all_that_is_taken_from_it(self):
        result = self.load()
        self.assertTrue(result["complete"], result["gaps"])
        rows = traces.read(self, "a.mlens")
        traces.check_shapes(self, rows, min(row.pieces[0][0] for row in rows if row.space == "global"))
        traces.check_against_counters(self, rows, self.report("a.mlens", "--by", "launch")["launches"])
        traces.check_reuse(self, rows, result["totals"])
        traces.check_activity(self, rows, "a.mlens")
        self.assertEqual(len(self.memlens("trace", "a.mlens.trace", "--top", 5).stdout.splitlines()), 1 + 5)
        for metric in "lru_miss_ratio", "requests_by_sm", "requests_by_line", "requests_by_lanes":
            self.memlens("plot", "a.mlens", "--metric", metric, "-o", f"{metric}.png")

    def test_reuse_alone_leaves_no_file(self):
        manifest = json.loads((self.records / "manifest.json").read_text())
        del manifest["options"]["trace"]
        (self.records / "manifest.json").write_text(json.dumps(manifest))
        self.assertGreater(self.load()["totals"]["line_touches"], 0)
        self.assertEqual([path.name for path in self.dir.glob("a.mlens*")], ["a.mlens"])

    def test_a_lost_chunk_is_counted(self):
        data, at, kept = self.stream.read_bytes(), 16, []
        while kind := int.from_bytes(data[at : at + 4], "little"):
            end = at + 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 7) // 8 * 8
            kept.append(b"" if kind == CHUNK else data[at:end])
            at = end
        self.stream.write_bytes(data[:16] + b"".join(kept))
        result = self.load()
        self.assertEqual([gap["count"] for gap in result["gaps"]], [24 * 8 + 33])
        self.assertIn("is incomplete", self.memlens("trace", "a.mlens").stderr)

    def test_a_cut_trace_is_refused(self):
        self.load()
        trace = self.dir / "a.mlens.trace"
        trace.write_bytes(trace.read_bytes()[:-100])
        self.assertRegex(self.memlens("trace", "a.mlens", status=1).stderr, r"a\.mlens\.trace: .* cut or damaged at byte \d+")


if __name__ == "__main__":
    harness.main()
