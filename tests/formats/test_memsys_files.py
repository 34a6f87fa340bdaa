"""MemSysExplorer's files, in and out."""

import json

from harness import SHARED, main, needs_samples
from importing import ImportCase, framed, message, named

SUMMARY = """==== GLOBAL MEMORY ACCESS SUMMARY ====
Execution Time (sec):        3.100000
Global Load Count:           100
Global Store Count:          50
"""

MEMCOUNT = """Profiling output:
number of reads: the program's own line
Instrumentation results:
  saw 30 memory references
  number of reads: 20
  number of writes: 10
  working set size: 4
  execution time (us): 1500

Read size breakdown:
  8-byte reads: 19
  other-size reads: 1
"""

METADATA = message((1, b"dynamorio"), (4, b"ls"), (6, 128))
WINDOWS = [
    message((2, 7), (3, 3), (4, 1), (6, 2), (8, 13405630806889531), (12, 3)),
    message((2, 8), (3, 4), (6, 1), (8, 13405630806889529), (12, 4)),
]
FRAMED = framed(message((1, METADATA), (2, window)) for window in WINDOWS)
BARE = message((1, METADATA), *((2, window) for window in WINDOWS))
TABLE = (
    "window_number,thread_id,read_count,write_count,total_refs,wss_exact,wss_approx,timestamp\r\n0,7,3,1,4,2,1.5,9\r\n"
)
PATTERN = {"exp_name": "DynamoRIOProfilers", "total_reads": 5, "total_writes": 2, "workingset_size": 3}


class Files(ImportCase):
    def pattern(self, *options):
        return json.loads(self.memlens("export", "run.mlens", "--format", "memsys", *options).stdout)

    def test_nvbit_working_set_is_taken_only_where_it_is_one(self):
        run = self.read(SUMMARY + "Working Set Size:            4800\n")
        self.assertEqual((run["totals"]["warp_reads"], run["complete"]), (100, False))
        self.assertNotIn("working_set_bytes", run["totals"])
        run = self.read(SUMMARY + "Working Set Size (lines):    2\nWorking Set Size (bytes):    128\n")
        self.assertEqual((run["totals"]["working_set_bytes"], run["complete"]), (128, True))
        pattern = self.pattern()
        self.assertEqual(
            (pattern["exp_name"], pattern["total_reads"], pattern["read_freq"]), ("NVBitProfilers", 100, None)
        )

    def test_memcount_report_to_pattern_file(self):
        totals = self.read(MEMCOUNT)["totals"]
        self.assertEqual(
            (totals["reads"], totals["working_set_bytes"], totals["read_sizes"]), (20, 256, {"8": 19, "other": 1})
        )
        pattern = self.pattern()
        keys = "read_size_histogram write_size_histogram exp_name benchmark_name read_freq total_reads write_freq total_writes"
        keys += " read_size write_size total_writes_i total_writes_d total_reads_d total_reads_i workingset_size"
        self.assertEqual(list(pattern), (keys + " execution_time peak_memory_kb metadata unit").split())
        self.assertEqual((pattern["read_size"], pattern["workingset_size"], pattern["execution_time"]), (8, 4, None))
        self.assertEqual(self.read(json.dumps(pattern))["totals"]["working_set_bytes"], 256)

    def test_perf_pattern_by_level(self):
        self.load(
            "Performance counter stats for 'a':\n 80  L1-dcache-loads\n 20  L1-dcache-load-misses\n 2.0 seconds time elapsed\n"
        )
        pattern = self.pattern("--level", "l1")
        self.assertEqual(
            [pattern[key] for key in ("load_hits", "read_freq", "execution_time", "total_writes")], [60, 40, 2, None]
        )
        self.assertIsNone(self.pattern("--level", "dram")["total_reads"])

    def test_ncu_has_a_pattern_file_for_each_launch(self):
        self.load(
            "Kernel,execution time,total read requested,total reduction requested\nk,1000.0,5.0,2.0\nk,500.0,1.0,0.0\n"
        )
        self.memlens("export", "run.mlens", "--format", "memsys", "--level", "l2", "-o", "out/")
        first, second = (
            json.loads((self.dir / f"out/memsyspatternconfig_k{end}.json").read_text()) for end in ("", "_1")
        )
        self.assertEqual((first["total_reads"], first["read_freq"], second["total_reads"]), (7, 7e6, 1))
        self.assertIsNone(first["workingset_size"])

    def test_windows_in_both_framings(self):
        for content in FRAMED, BARE:
            run = self.read(content)
            self.assertEqual(
                (run["totals"]["reads"], run["totals"]["read_sizes"]["8"], run["facts"]["command"]), (7, 7, "ls")
            )
            series = run["series"]["working_set_bytes"]
            self.assertEqual(
                (series["rows"], series["samples"]), (["thread 7", "thread 8"], [[4, None, 128], [8, 256, None]])
            )
            self.assertIn("cut or damaged at byte", self.load(content[:-3]).stderr)
            self.assertEqual(self.exported()["totals"]["reads"], 3)

    def test_windows_as_json_in_any_layout_or_cut_short(self):
        samples = [{"thread_id": 7, "read_count": n, "write_count": 1, "wss_exact": 2, "timestamp": 2**53 + n} for n in (4, 5)]
        whole = {"metadata": {"command": 'sh -c "a }\\"', "cache_line_size": 128}, "samples": samples}
        as_text = {**whole, "samples": [{key: str(value) for key, value in sample.items()} for sample in samples]}
        for content in json.dumps(whole, indent=2), json.dumps(whole, separators=",:"), json.dumps(dict(reversed(as_text.items()))):
            run = self.read(content)
            self.assertEqual((run["complete"], run["facts"]["command"]), (True, 'sh -c "a }\\"'))
            self.assertEqual(run["series"]["working_set_bytes"]["samples"], [[5, 256], [11, 256]])
            self.assertEqual(run["series"]["instrumented_time_ns"]["samples"], [[5, 0], [11, 1000]])
        run = self.read(json.dumps(whole)[:-10])
        self.assertEqual((run["complete"], run["totals"]["reads"]), (False, 4))

    def test_metadata_never_brings_the_environment(self):
        metadata = {
            "cpu_cache": {"L2": "2048K"},
            "dram_size_MB": 9,
            "environment_info": {"environment_variables": {"A": "s3cret"}},
        }
        (self.dir / "metadata.json").write_text(json.dumps(metadata))
        self.assertEqual(self.read(MEMCOUNT, "metadata.json")["facts"]["cpu_cache.L2"], "2048K")
        self.assertNotIn(b"s3cret", (self.dir / "run.mlens").read_bytes())

    def test_a_run_of_only_totals_plots_as_bars(self):
        self.load(json.dumps(PATTERN))
        for options in [], ["-m", "writes"]:
            self.memlens("plot", "run.mlens", "-o", "bars.csv", *options)
            self.assertRegex((self.dir / "bars.csv").read_text(), r"writes by run,total,+2\n")

    def test_a_summary_pasted_from_a_web_page(self):
        self.assertEqual(self.read(SUMMARY.replace(" ", "\u00a0"))["totals"], self.read(SUMMARY)["totals"])

    def test_pythons_nan_is_unknown(self):
        run = self.read(json.dumps({**PATTERN, "benchmark_name": "NaN", "read_freq": float("nan"), "write_freq": float("-inf")}))
        self.assertEqual(run["totals"]["memsys"].keys(), {"total_reads", "total_writes", "workingset_size"})

    def test_a_spreadsheets_totals_and_remarks_are_no_launches(self):
        run = self.read("Kernel,dram reads,Remarks\nk,5,fine\nsum,7,\nTotal,12,\n")
        self.assertEqual([kernel["name"] for kernel in run["tables"]["kernel"]], ["k", "sum"])
        self.assertEqual(run["totals"]["counters"], {"dram reads": 12})
        self.assertIn("input:2: 'about 5'", self.load("Kernel,dram reads\nk,about 5\n", status=1).stderr)

    def test_two_runs_do_not_mix(self):
        (self.dir / "other.json").write_text(json.dumps(PATTERN))
        self.assertIn("patterns of two runs", self.load(json.dumps(PATTERN), "other.json", status=1).stderr)

    def look_up(self, run, key):
        tables, facts, series = run["tables"], run["facts"], run["series"]
        rows = named(tables.get("workload", []) + tables.get("launch", []) + tables.get("core", []))
        plain = {
            "pid": lambda: int(facts["pid"]),
            "sample_window_refs": lambda: int(facts["window_accesses"]),
            "first timestamp UTC": lambda: facts["first_window_utc"],
            "windows": lambda: len(series["reads"]["samples"]),
            "sum of read_count": lambda: run["totals"]["reads"],
            "sum of write_count": lambda: run["totals"]["writes"],
            "max wss_exact": lambda: max(value for _, value in series["working_set_bytes"]["samples"]) / 64,
            "last total_refs": lambda: series["reads"]["samples"][-1][0] - series["reads"]["samples"][-2][0],
            "execution_time unit": lambda: {1000: "microseconds"}[
                run["totals"]["instrumented_time_ns"] / run["totals"]["memsys"]["execution_time"]
            ],
            "dram_size_MB": lambda: int(facts[key]),
            "cores": lambda: len(rows),
            "rows": lambda: len(rows),
            "sum of total read requested": lambda: run["totals"]["counters"]["total read requested"],
        }
        if key in plain:
            return plain[key]()
        if key.replace(" ", ".") in facts:
            return facts[key.replace(" ", ".")]
        name, _, column = key.partition(" ")
        row = rows[name.replace("core_", "core ")] if column else run["totals"]
        return row.get("memsys", row.get("counters")).get(column or key)

    @needs_samples
    def test_samples(self):
        folder = SHARED / "samples" / "memsysexplorer"
        for name in json.loads((folder / "expected.json").read_text()):
            if name.startswith("_") or name.endswith((".conf", ".txt")):
                continue
            run, expected = self.sample(
                folder, name, *([folder / "memsyspatternconfig_ls.json"] if "metadata" in name else [])
            )
            for key in expected.keys() - {"wrong", "framing", "first timestamp"}:
                with self.subTest(name=name, key=key):
                    self.assertEqual(self.look_up(run, key), expected[key])
            if "wrong" in expected:
                rows = [row for table in run["tables"].values() for row in table]
                self.assertFalse([key for row in rows for key in row if key in ("read_misses", "simulated_time_ns")])
                self.assertNotIn("gpu_memory_MB", run["facts"])
                self.assertTrue("metadata" in name or not any("working_set_bytes" in row for row in rows))


if __name__ == "__main__":
    main()
