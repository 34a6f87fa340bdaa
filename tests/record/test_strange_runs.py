"""Cut, foreign, newer and crafted run files through every verb. tests/fuzz tries random damage."""

import contextlib
import os
import shutil
import sqlite3

import harness
import mishaps

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
VERBS = (["report"], ["report", "--format", "html"], ["report", "whole.mlens"], ["export", "--format", "json"],
         ["export", "--format", "perfetto"], ["plot", "-o", "out.png"], ["diff", "whole.mlens"], ["merge", "-fo", "out.mlens", "whole.mlens"])
VIEW = ["view", "--no-browser", "--port", "0"]


class StrangeRuns(mishaps.Case):
    def setUp(self):
        super().setUp()
        self.memlens("import", mishaps.SAMPLE, "-o", "whole.mlens")
        self.run_file = self.dir / "a.mlens"

    def craft(self, script):
        shutil.copy(self.dir / "whole.mlens", self.run_file)
        with contextlib.closing(sqlite3.connect(self.run_file)) as db:
            db.executescript("PRAGMA legacy_alter_table = ON;" + script)

    def each_verb(self, *more):
        for verb in (*VERBS, *more):
            done = self.memlens(*verb, "a.mlens", status=None, timeout=60, env={**os.environ, "XDG_CONFIG_HOME": str(self.dir)})
            self.assertIn(done.returncode, (0, 1, 2), (verb, done.stderr))
            yield verb, done

    def assert_refused(self, cause, *more):
        for verb, done in self.each_verb(*more):
            # A merge goes on without a rank that it cannot read, and says so.
            self.assertTrue(done.returncode or (verb[0] == "merge" and not self.report("out.mlens")["complete"]), verb)
            self.assertRegex(done.stderr, f"a.mlens: .*({cause})", verb)

    def test_cut(self):
        whole = (self.dir / "whole.mlens").read_bytes()
        for size in (0, 50, 100, len(whole) // 2, len(whole) - 1):
            with self.subTest(size):
                self.run_file.write_bytes(whole[:size])
                self.assert_refused("not a memlens run file" if size < 100 else "cut", VIEW)

    def test_records_with_a_damaged_line_size(self):
        self.memlens("record", "-p", "cpu-memory", "--keep-records", "-o", "kept.mlens", "true")
        for features in 0, 1:
            with open(self.dir / "kept.mlens.records/cpu.control", "r+b") as control:
                control.write(features.to_bytes(4, "little") + (64).to_bytes(4, "little"))
            self.assertIn("cpu.control: the line size is damaged", self.memlens("import", "kept.mlens.records", "-o", "b.mlens", status=1).stderr)

    def test_foreign(self):
        self.craft("PRAGMA application_id = 7")
        self.assert_refused("not a memlens run file", VIEW)
        self.run_file.unlink()
        os.mkfifo(self.run_file)
        self.assert_refused("not a memlens run file", VIEW)

    def test_newer(self):
        self.craft("PRAGMA user_version = 999; DROP TABLE items")
        self.assert_refused("format version 999.*upgrade", VIEW)

    def test_a_table_cannot_be_a_program(self):
        for script in (f"DROP TABLE facts; CREATE VIEW facts(key, value) AS {ENDLESS} SELECT i, i FROM n",
                       "DROP TABLE facts; CREATE VIRTUAL TABLE facts USING fts5(key, value)",
                       "ALTER TABLE items RENAME name TO old; ALTER TABLE items ADD name AS (hex(zeroblob(400000000)))"):
            with self.subTest(script):
                self.craft(script)
                refused = [verb[0] for verb, done in self.each_verb() if done.returncode]
                self.assertIn("report", refused)

    def test_triggers_do_not_fire_in_an_update(self):
        (self.dir / mishaps.LOG).write_bytes(mishaps.log_samples(0, 2))
        self.memlens("import", mishaps.LOG, "-fo", "whole.mlens")
        self.craft("CREATE TRIGGER t BEFORE INSERT ON facts BEGIN SELECT raise(ABORT, 'fired'); END")
        with open(self.dir / mishaps.LOG, "ab") as log:
            log.write(mishaps.log_samples(2, 4))
        self.assertIn("up to 4 samples", self.memlens("import", mishaps.LOG, "--update", "-o", "a.mlens").stderr)

    def test_cycles_and_huge_counts_end_soon(self):
        for script in ("UPDATE items SET parent = id, name = NULL; INSERT INTO gaps SELECT id, 1, 'x' FROM items; UPDATE series SET item = 5",
                       "UPDATE items SET parent = id % (SELECT max(id) FROM items) + 1; INSERT INTO gaps VALUES (3, 1, 'x')",
                       "UPDATE series SET samples = 1 << 44", "UPDATE series SET row_count = 1 << 20", "UPDATE series SET x_end = 1 << 59",
                       "UPDATE sites SET line = 2000000000, position = 1 << 62", "UPDATE spans SET start = -1 << 63, stop = ~(-1 << 63)"):
            with self.subTest(script):
                self.craft(script)
                for verb, done in self.each_verb():
                    self.assertTrue(done.returncode == 0 or "a.mlens" in done.stderr, (verb, done.stderr))


if __name__ == "__main__":
    harness.main()
