"""merge, on made-up ranks and under a real mpirun."""

import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import MEMLENS, main
from importing import named
from runs import RunsCase

SECOND = 10**9
EPOCH = 1_800_000_000 * SECOND


class Merge(RunsCase):
    def rank(self, number, reads=100, late=0, mark=0, **facts):
        rows = [("run", "", {"read_bytes": reads}), ("kernel", "k", {"read_bytes": reads}), ("launch", "k", {}, 10, 30)]
        rows += [("mark", "go", {}, mark, mark)] * (mark is not None)
        facts = {
            "rank": number,
            "host": f"host{number}",
            "start_unix_ns": EPOCH + late,
            "clock_error_ns": 10**6,
            **facts,
        }
        return self.make_run(
            f"r{number}", rows, {key: value for key, value in facts.items() if value is not None}, (reads, 0)
        )

    def merge(self, *args, **options):
        self.said = self.memlens("merge", "-f", "-o", "job", *args, **options).stderr
        return None if options else self.exported("job")

    def test_ranks_are_pooled_and_kept_apart(self):
        job = self.merge(self.rank(2, 400), self.rank(0), self.rank(1))
        tables = job["tables"]
        self.assertEqual((job["complete"], job["totals"]["read_bytes"]), (True, 600))
        self.assertEqual(tables["kernel"], [{"name": "k", "read_bytes": 600, "imbalance": 2, "busiest_rank": 2}])
        for kind in "rank", "rank_kernel":
            self.assertEqual([(row["rank"], row["read_bytes"]) for row in tables[kind]], [(0, 100), (1, 100), (2, 400)])
        self.assertEqual(
            [(row["name"], row["track"]) for row in tables["launch"]], [("k", f"rank {n}: stream 7") for n in range(3)]
        )
        imbalance = named(tables["imbalance"])["read_bytes"]
        self.assertEqual([imbalance[key] for key in ("rank_min", "rank_mean", "rank_max")], [100, 200, 400])
        self.assertIn("Rank 2 has 2.00 times the ranks' mean read_bytes", self.memlens("report", "job").stdout)

    def test_wall_clocks_shift_spans_and_series(self):
        job = self.merge(self.rank(0, 8, late=SECOND), self.rank(1, 6))
        self.assertEqual([row["start"] for row in job["tables"]["launch"]], [SECOND + 10, 10])
        self.assertEqual(job["series"]["rank 0/counters.page-faults"]["samples"], [[2 * SECOND, 8], [3 * SECOND, 0]])
        # Two steps of 1.5 s: rank 0's first second lies half in each.
        self.assertEqual(
            job["series"]["by_rank.counters.page-faults"]["samples"], [[15 * 10**8, 4, 6], [3 * SECOND, 4, 0]]
        )
        self.assertEqual([row["shift_error_ns"] for row in job["tables"]["rank"]], [2 * 10**6, 0])
        self.assertIn("to within 2.000 ms", self.said)
        self.merge(self.rank(0), self.rank(1, clock_error_ns=None))
        self.assertIn("not all synchronised", self.said)

    def test_a_mark_overrides_the_clocks(self):
        job = self.merge(self.rank(0, mark=500, late=SECOND), self.rank(1, mark=200), "--mark", "go")
        self.assertEqual([row["start"] for row in job["tables"]["mark"]], [500, 500])
        self.merge("r0", "r1", "--mark", "stop", status=1)
        self.assertIn("r0 has no NVTX mark or range 'stop'", self.said)

    def test_a_rank_that_never_reached_the_mark_is_named_and_the_rest_merge(self):
        job = self.merge(self.rank(0, mark=500), self.rank(1, mark=None), self.rank(2), "--mark", "go")
        self.assertEqual(([row["rank"] for row in job["tables"]["rank"]], job["complete"]), ([0, 2], False))
        self.assertIn("r1 has no NVTX mark or range 'go'", self.said)

    def test_missing_and_cut_files_are_named_and_the_rest_merge(self):
        files = [self.rank(number, world_size=6) for number in (0, 1, 3)]
        os.truncate(self.dir / "r1", (self.dir / "r1").stat().st_size // 2)
        job = self.merge(*files, "absent")
        self.assertEqual((job["complete"], job["totals"]["read_bytes"]), (False, 200))
        for words in "left out: r1:", "left out: absent:", "ranks 1 to 2 have no", "ranks 4 to 5 have no":
            self.assertIn(words, self.said)

    def test_what_is_not_one_job_is_refused(self):
        shutil.copy(self.dir / self.rank(0), self.dir / "again")
        for other, words in ("again", "both rank 0"), (self.rank(1, profiler="other"), "different profilers"):
            self.merge("r0", other, status=1)
            self.assertIn(words, self.said)
        self.assertIn(
            "both an input and the output", self.memlens("merge", "-f", "-o", "r0", "r0", "r1", status=1).stderr
        )

    def test_sites_are_pooled_with_their_source(self):
        self.memlens("import", "-o", "one", Path(__file__).parent / "samples" / "histo")
        shutil.copy(self.dir / "one", self.dir / "two")
        lines, once = named(self.merge("one", "two")["tables"]["line"]), named(self.exported("one")["tables"]["line"])
        self.assertEqual(
            {name: line["latency"] for name, line in lines.items()},
            {name: 2 * line["latency"] for name, line in once.items()},
        )

    def test_a_trace_has_a_process_for_each_rank(self):
        self.merge(self.rank(0), self.rank(1, late=5000))
        events = json.loads(self.memlens("export", "job", "--format", "perfetto").stdout)["traceEvents"]
        names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
        slices = [(names[event["pid"]], event["ts"], event["dur"]) for event in events if event["name"] == "k"]
        self.assertEqual(slices, [("rank 0", 0.01, 0.02), ("rank 1", 5.01, 0.02)])

    @unittest.skipUnless(shutil.which("mpirun"), "mpirun is not installed")
    def test_under_mpirun(self):
        work = "seq $((20000 * (OMPI_COMM_WORLD_RANK + 1))) | tail -1"
        record = [
            MEMLENS,
            "record",
            "-p",
            "cpu-counters",
            "-e",
            "task-clock",
            "-o",
            "run.%h.%r.mlens",
            "--",
            "sh",
            "-c",
            work,
        ]
        environment = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        subprocess.run(
            ["mpirun", "--oversubscribe", "-n", "3", *record],
            cwd=self.dir,
            env=environment,
            check=True,
            capture_output=True,
            timeout=120,
        )
        files = sorted(self.dir.glob("run.*.mlens"))
        job = self.merge(*files)
        self.assertEqual([row["rank"] for row in job["tables"]["rank"]], [0, 1, 2])
        self.assertIn("their one host, exactly", self.said)
        self.merge(*files[:2])
        self.assertIn("rank 2 has no usable file", self.said)


if __name__ == "__main__":
    main()
