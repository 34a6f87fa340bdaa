"""Input past limits of docs/limits.md, under caps on memory and processor time. tests/formats has the importers'."""

import contextlib
import json
import os
import sqlite3
import subprocess
import unittest

import harness
import mishaps
from caps import cap

MIB = 1 << 20
ANNOTATED = harness.PREFIX / "tests/nvtx/annotated"
ENDLESS = harness.PREFIX / "tests/cpu/endless"


class Limits(mishaps.Case):
    def refused(self, cause, *args, status=1):
        self.assertRegex(self.memlens(*args, status=status, preexec_fn=cap, env={**os.environ, "HOME": str(self.dir)}).stderr, cause)

    def write(self, name, data):
        (self.dir / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def test_machines(self):
        self.write("trace.csv", "address,operation\n0x10,R\n")
        cases = [("1024 KiB", "#" * (MIB + 1)), ("16", "#include other.cfg\n"), ("256", "#include short.cfg\n" * 257),
                 ("total_cores.*1024", "[general]\ntotal_cores = 1025\n"),
                 ("cache_size", "[perf_model/l2_cache]\ncache_size = 4194305\n")]
        self.write("short.cfg", "[general]\n")
        self.write("other.cfg", "#include machine.cfg\n")
        for cause, text in cases:
            self.refused(cause, "import", "trace.csv", "--config", self.write("machine.cfg", text))
        self.refused("1024 KiB", "import", "trace.csv", "--config", "/dev/zero")

    def test_figures(self):
        self.memlens("import", mishaps.SAMPLE, "-o", "a.mlens")
        plot = {"metric": "IPC"}
        cases = [("depth", "[" * MIB), ("256", json.dumps({"subplots": [plot] * 257})), ("16000", json.dumps({"width": 16001, "subplots": [plot]})),
                 ("cannot make an image", json.dumps({"width": 16000, "height": 16000, "subplots": [plot]}))]
        for cause, text in cases:
            self.refused(cause, "plot", "a.mlens", "--figure", self.write("figure.json", text), "-o", "a.png")
        self.refused("at most 64 runs", "plot", *["a.mlens"] * 65, "-o", "a.png")

    def test_a_small_tile_that_unpacks_to_200_mib(self):
        blocks, block_bytes = 1600, 128 << 10
        head = bytes.fromhex("28b52ffd 8038") + (blocks * block_bytes).to_bytes(4, "little")
        frame = head + b"".join((block_bytes << 3 | 2 | (n == blocks - 1)).to_bytes(3, "little") + b"\0" for n in range(blocks))
        self.memlens("import", mishaps.SAMPLE, "-o", "a.mlens")
        with contextlib.closing(sqlite3.connect(self.dir / "a.mlens")) as db, db:
            db.execute("UPDATE series_tiles SET data = ?", (frame,))
        metrics = [f"-m{name}" for name in ("IPC", "shaderInsn", "dramUtil", "dramEff", "dramCMD", "dramNOP", "globalInsn")]
        self.refused("a.mlens: .*damaged", "export", "a.mlens", *metrics)

    def test_options(self):
        counters = ["record", "-p", "cpu-counters"]
        self.refused("more than 256 events", *counters, "-e", ",".join(f"r{code:x}" for code in range(257)), "true", status=125)
        self.refused("1 to 10000", *counters, "--repeat", "10001", "true", status=125)

    def test_long_paths(self):
        self.refused("File name too long", "import", mishaps.SAMPLE, "-o", "x" * 242)
        self.memlens("import", mishaps.SAMPLE, "-o", "x" * 241)
        folder = self.dir.resolve() / ("d" * 200) / ("d" * 200)
        folder.mkdir(parents=True)
        longest = "x" * (490 - len(f"{folder}/"))
        self.memlens("record", "-p", "cpu-memory", "-o", longest, "true", cwd=folder)
        done = self.memlens("record", "-p", "cpu-memory", "-o", longest + "x", "echo", "ran", cwd=folder, status=125)
        self.assertEqual(done.stdout, "")
        self.assertIn("longer than the 490 bytes", done.stderr)

    def test_a_source_file_of_over_64_mib_is_left_out(self):
        self.write("main.c", "int main(void) { return 0; }\n")
        subprocess.run(["cc", "-g", "-o", "main", "main.c"], cwd=self.dir, check=True)
        for size, is_kept in (64 * MIB, True), (64 * MIB + 1, False):
            os.truncate(self.dir / "main.c", size)
            self.memlens("record", "-f", "-p", "cpu-memory", "-o", "a.mlens", "./main")
            with contextlib.closing(sqlite3.connect(self.dir / "a.mlens")) as db:
                self.assertEqual(db.execute("SELECT sha256 NOT NULL FROM files WHERE path LIKE '%/main.c'").fetchall(), [(is_kept,)])

    def test_allocation_sites(self):
        self.write("sites.s", ".globl main\nmain: push %rax\n.rept 33000\nmov $8, %edi\ncall malloc@PLT\n.endr\npop %rax\nxor %eax, %eax\nret\n")
        subprocess.run(["cc", "-z", "noexecstack", "-o", "sites", "sites.s"], cwd=self.dir, check=True)
        self.memlens("record", "-p", "cpu-memory", "--detail", "./sites")
        self.assertIn("after the first 32,767", self.report("sites.mlens")["gaps"][0]["reason"])

    def check_the_program_ends(self, how, count, cause):
        done = self.memlens("record", "-p", "cpu-memory", "-o", "a.mlens", ENDLESS, how, count, status=125)
        self.assertEqual(done.stdout, "")
        self.assertIn(cause, done.stderr)
        self.assertIn(cause, str(self.report("a.mlens")["gaps"]))

    def test_mappings_of_code(self):
        self.check_the_program_ends("mapped", 65537, "more than 65,536 mappings")

    @harness.slow
    def test_translated_code(self):
        self.check_the_program_ends("rewritten", 10_000_000, "the 1 GiB code cache")

    @unittest.skipUnless(ANNOTATED.exists(), "built without NVTX")
    def test_ranges(self):
        for program, options, gap in (("too many", ["--range", "7"], "beyond 262144 names"), ("too deep", [], "over 256 NVTX ranges open"),
                                      ("too varied", ["--range", "7"], "or 1048576 nestings")):
            done = self.memlens("record", "-f", "-p", "cpu-counters", "-e", "page-faults:u", *options, ANNOTATED, program, status=None, preexec_fn=cap)
            if "cannot count" in done.stderr:
                self.skipTest("perf events are not allowed")
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn(gap, self.report("annotated.mlens")["gaps"][0]["reason"])


if __name__ == "__main__":
    harness.main()
