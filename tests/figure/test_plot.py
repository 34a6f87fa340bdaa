"""`memlens plot` on a real simulation, against the values that a separate reader found in its files."""

import csv
import json
import os
import random
import shutil
import sqlite3
import struct
import xml.etree.ElementTree as xml

from harness import ROOT, Case, main

SAMPLE = ROOT / "tests/formats/samples/histo"
EXPECTED = json.loads((SAMPLE / "expected.json").read_text())


class Plot(Case):
    def plot(self, *args, **options):
        home = {"HOME": str(self.dir), "XDG_CONFIG_HOME": str(self.dir / "config"), "TMPDIR": str(self.dir)}
        return self.memlens("plot", *args, env={**os.environ, **home}, **options)

    def table(self, *args):
        self.plot(*args, "-o", "figure.csv")
        with open(self.dir / "figure.csv", newline="") as file:
            return list(csv.DictReader(file))

    def test_each_format_has_the_size_asked_for_and_nothing_is_left_behind(self):
        for extension in ("png", "svg", "PDF"):
            self.plot(SAMPLE, "--width", 800, "--height", 600, "-o", f"figure.{extension}")
        self.assertEqual(struct.unpack(">II", (self.dir / "figure.png").read_bytes()[16:24]), (1600, 1200))
        self.assertEqual(xml.parse(self.dir / "figure.svg").getroot().get("viewBox"), "0 0 600 450")
        self.assertTrue((self.dir / "figure.PDF").read_bytes().startswith(b"%PDF"))
        self.assertEqual(len(list(self.dir.iterdir())), 3)

    def test_ipc_by_core_adds_up_to_the_instructions(self):
        rows = self.table(SAMPLE, "-m", "shaderInsn")
        area = sum(float(row["value"]) * (int(row["x_end"]) - int(row["x_begin"])) for row in rows)
        self.assertAlmostEqual(area, EXPECTED["vector"]["shaderinsncount"]["last_total"], places=3)

    def test_banks_sum_by_channel(self):
        rows = self.table(SAMPLE, "-m", "dramglobal_acc_r", "--units", "group", "--derivative", 0)
        last = [float(row["value"]) for row in rows if row["x_end"] == rows[-1]["x_end"]]
        self.assertEqual(last, EXPECTED["bank"]["dramglobal_acc_r"]["last_by_channel"])

    def test_source_lines_take_the_sum_or_the_maximum_as_befits_the_metric(self):
        stats = EXPECTED["line_stats"]
        for metric, combine in (("latency", "sum"), ("count", "max")):
            column = stats["columns"].index(metric)
            expected = {key[2:]: line[combine][column] for key, line in stats["by_source_line"].items() if key[:2] == "1:"}
            rows = self.table(SAMPLE, "-m", metric, "--file", "histo.cu")
            self.assertEqual({row["x_end"]: int(row["value"]) for row in rows}, expected)

    def test_a_second_log_is_a_second_run_and_companions_join_the_first(self):
        shutil.copy(SAMPLE / "visualizer.log.gz", self.dir / "other.log.gz")
        files = [SAMPLE / name for name in ("histo.sm_52.ptx", "visualizer.log.gz", "gpgpu_inst_stats.txt", "histo.cu")]
        titles = {row["subplot"] for row in self.table(*files, "other.log.gz", "-m", "ipc")}
        self.assertEqual(titles, {"IPC — visualizer.log.gz", "IPC — other.log.gz"})

    def test_a_bookmark_of_aerialvision_plots(self):
        folder = self.dir / ".gpgpu_sim/aerialvision"
        folder.mkdir(parents=True)
        keys = dict(START="TRUE", title="Mine", dataChosenX="globalCycle", dataChosenY="dramNREQ", graphChosen="Line", dydx=0)
        (folder / "bookmarks.txt").write_text("".join(f'{key} = "{value}"\n' for key, value in keys.items()))
        total = sum(int(row["value"]) for row in self.table(SAMPLE, "--favourite", "mine"))
        self.assertEqual(total, EXPECTED["channel"]["dramnreq"]["sum"])

    def test_a_run_file_with_nonsense_in_it_gives_a_figure_or_a_message(self):
        self.memlens("import", SAMPLE, "-o", "good.mlens")
        subplots = [{"type": "spans"}, {"type": "source", "metric": "latency"}, {"metric": "CFLOG_source"}]
        subplots += [{"type": "source", "metric": "CFLOG", "during": {"min": 0}}, {"metric": "IPC", "type": "histogram"}]
        (self.dir / "all.json").write_text(json.dumps({"width": 300, "subplots": subplots}))
        rng = random.Random(5)
        for _ in range(30):
            shutil.copy(self.dir / "good.mlens", self.dir / "bad.mlens")
            db = sqlite3.connect(self.dir / "bad.mlens", isolation_level=None)
            for table in rng.sample(["spans", "sites", "items", "files", "tracks", "metrics", "series_rows", "value_rows"], 2):
                # The copy has no constraints, as a crafted file need not.
                db.executescript(f"DROP VIEW IF EXISTS item_metrics; DROP VIEW IF EXISTS item_values; CREATE TABLE t AS SELECT * FROM {table}; DROP TABLE {table}")
                column = rng.choice(db.execute("PRAGMA table_info(t)").fetchall()[1:])[1]
                value = rng.choice([None, -1, 2**63 - 1, -(2**63), 1e308, "", b"\xff\xfe"])
                db.execute(f"UPDATE t SET {column} = ? WHERE rowid % 3 != 0", [value])
                db.execute(f"ALTER TABLE t RENAME TO {table}")
            db.close()
            plotted = self.plot("bad.mlens", "--figure", "all.json", "--scale", 1, "-o", "x.png", status=None, errors="replace")
            reported = self.memlens("report", "bad.mlens", "--format", "html", status=None, errors="replace")
            for done in (plotted, reported):
                self.assertIn(done.returncode, (0, 1))
                self.assertTrue(all(line.startswith("memlens: ") for line in done.stderr.splitlines()), done.stderr)

    def test_an_input_is_never_the_output(self):
        (self.dir / "counts.csv").write_text("200,,page-faults,1000,100.00,,\n")
        self.assertIn("is an input", self.plot("counts.csv", "-o", "./counts.csv", status=2).stderr)

    def test_mistakes_are_named_and_leave_no_file(self):
        (self.dir / "cut.json").write_text('{"subplots":\n[')
        for args, status, part in (
            (["-m", "IPX", "-o", "x.png"], 1, 'has no series "IPX"; it has '),
            (["-o", "x.gif"], 2, "use png, svg, pdf or csv"),
            (["--width", "wide", "-o", "x.png"], 1, "--width takes a number"),
            (["--figure", "cut.json", "-o", "x.png"], 1, "cut.json:2:"),
            (["--favourite", "none", "-o", "x.png"], 1, "no favourite is called 'none'"),
        ):
            self.assertIn(part, self.plot(SAMPLE, *args, status=status).stderr)
        self.assertEqual([path.name for path in self.dir.iterdir()], ["cut.json"])


if __name__ == "__main__":
    main()
