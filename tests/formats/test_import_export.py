"""What import and export do whatever the format."""

import gzip
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import MEMLENS, main
from runs import RunsCase

OWN = Path(__file__).parent / "samples" / "histo"
PERF = "5,,page-faults,1000000,100.00,,\n"


class Import(RunsCase):
    def test_content_decides_and_the_name_gives_the_output(self):
        (self.dir / "counts.ptx.gz").write_bytes(gzip.compress(PERF.encode()))
        self.memlens("import", "counts.ptx.gz")
        self.assertEqual(self.report("counts.mlens")["counters"], {"page-faults": 5})
        self.assertIn("already exists", self.memlens("import", "counts.ptx.gz", status=1).stderr)

    def test_refusals_name_the_cause_and_leave_nothing(self):
        self.load(PERF)
        cases = {
            b"": "is empty",
            b"hello\n": "unknown format",
            (self.dir / "run.mlens").read_bytes(): "a run file already",
        }
        cases[(OWN / "histo.sm_52.ptx").read_bytes()] = "holds no measurements"
        for content, words in cases.items():
            self.assertIn(words, self.load(content, status=1).stderr)
        self.assertIn("--config does not apply", self.load(PERF, "--config", "host", status=1).stderr)
        self.assertEqual(sorted(path.name for path in self.dir.iterdir()), ["input", "run.mlens"])
        self.assertEqual(self.report("run.mlens")["counters"], {"page-faults": 5})

    def test_an_unknown_format_is_explained_where_it_can_be(self):
        for content, cause in [(PERF.encode("utf-16"), "UTF-16"), (b"PK\3\4", "save it as CSV"), ("time,address\n1,0x10\n", "need a column mem_op")]:
            self.assertIn(cause, self.load(content, status=1).stderr)

    def test_a_run_holds_one_tools_files(self):
        self.assertIn("a run of its own", self.load(PERF, OWN / "visualizer.log.gz", status=1).stderr)
        (self.dir / "log").write_bytes((OWN / "visualizer.log.gz").read_bytes())
        self.assertIn("input (perf-stat) is left out", self.memlens("import", "-o", "run.mlens", ".").stderr)

    def test_records_left_by_a_killed_record(self):
        program = ["sh", "-c", "echo ready; exec sleep 60"]
        command = [MEMLENS, "record", "-p", "cpu-memory", "-o", "lost.mlens", "--", *program]
        with subprocess.Popen(command, cwd=self.dir, stdout=subprocess.PIPE, start_new_session=True) as recorder:
            recorder.stdout.readline()
            time.sleep(1.5)
            os.killpg(recorder.pid, signal.SIGKILL)
        self.assertIn("cut short", self.memlens("import", "lost.mlens.records").stderr)
        report = self.report("lost.mlens")
        self.assertEqual((report["profiler"], report["complete"]), ("cpu-memory", False))
        self.assertGreater(report["totals"]["reads"], 1000)


class Export(RunsCase):
    def test_series_side_by_side(self):
        self.load("1.000000000,1,,a,1,100.00,,\n2.000000000,2.5,,a,1,100.00,,\n2.000000000,3,,b,1,100.00,,\n")
        text = self.memlens("export", "run.mlens", "-m", "a", "-m", "b").stdout
        self.assertEqual(text, "ns,counters.a,counters.b\n1000000000,1,\n2000000000,2.5,3\n")
        self.assertIn("has no series 'c'", self.memlens("export", "run.mlens", "-m", "c", status=1).stderr)

    def test_a_folder_gets_every_table_and_series(self):
        self.memlens("import", "-o", "run.mlens", OWN)
        self.memlens("export", "run.mlens", "-o", "out/")
        run = self.exported()
        expected = [f"table-{kind}.csv" for kind in run["tables"]] + [f"series-{name}.csv" for name in run["series"]]
        self.assertCountEqual(os.listdir(self.dir / "out"), expected)
        self.assertEqual(len((self.dir / "out" / "series-IPC.csv").read_text().splitlines()), 1 + 7)

    def test_an_export_never_replaces_a_run(self):
        self.load(PERF)
        self.assertIn("is a run file", self.memlens("export", "run.mlens", "-o", "run.mlens", status=1).stderr)

    def test_slices_nest_or_take_another_lane(self):
        spans = [("outer", 0, 9000), ('in"ner', 1000, 2500), ("astride", 8000, 12000), ("later", 9000, 9001)]
        self.make_run("run", [("span", name, {}, start, stop) for name, start, stop in spans], counts=(4, 4, 6))
        events = json.loads(self.memlens("export", "run", "--format", "perfetto").stdout)["traceEvents"]
        slices = [(event["name"], event["tid"], event["ts"], event["dur"]) for event in events if event["ph"] == "X"]
        self.assertEqual(
            slices, [("outer", 1, 0, 9), ('in"ner', 1, 1, 1.5), ("astride", 2, 8, 4), ("later", 1, 9, 0.001)]
        )
        counters = [(event["ts"], event["args"]["value"]) for event in events if event["ph"] == "C"]
        self.assertEqual(counters, [(0, 4), (2e6, 6)])


if __name__ == "__main__":
    main()
