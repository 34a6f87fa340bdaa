"""MemSysExplorer's command line. What `profiling` writes must give `extract_metrics` the numbers of `both`."""

import csv
import io
import json
import re
import shutil
import sqlite3
import struct
import subprocess
import time
from contextlib import closing

from harness import MEMLENS, PREFIX, SHARED, Case, main, needs_samples

PATTERNS = PREFIX / "tests" / "sim_patterns"
SECONDS_FROM_1601_TO_1970 = 11644473600
SCANNED = 8 * 16384
SUMMARY = """==== GLOBAL MEMORY ACCESS SUMMARY ====
Execution Time (sec):        N/A
Global Load Count:           640
Global Store Count:          320
Working Set Size (bytes):    122880
"""


def frames(data):
    at = 0
    while at < len(data):
        start = at + 4
        at = start + struct.unpack_from("<I", data, at)[0]
        yield data[start:at]


def fields(message):
    """Protobuf's (number, integer or bytes) pairs."""
    stream = io.BytesIO(message)

    def varint():
        (byte,) = stream.read(1)
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while stream.tell() < len(message):
        number, wire_type = divmod(varint(), 8)
        yield number, varint() if wire_type == 0 else stream.read(varint() if wire_type == 2 else 8)


class CommandLine(Case):
    def run_tool(self, tool, action, *args, **options):
        return self.memlens("--profiler", tool, "--action", action, *args, **options)

    def load(self, name):
        return json.loads((self.dir / f"{name}.json").read_text())

    def messages(self, stem, list_field):
        (path,) = self.dir.glob(f"{stem}_*.pb")
        return [dict(fields(value)) for frame in frames(path.read_bytes()) for number, value in fields(frame) if number == list_field]

    def test_dynamorio(self):
        done = self.run_tool("dynamorio", "profiling", "--executable", PATTERNS, "scan")
        self.assertEqual("Profiling output:\n" + done.stdout, (self.dir / "sim_patterns.drio-rep").read_text())
        self.assertEqual([path.name for pattern in ("*.json", "*trace*") for path in self.dir.glob(pattern)],
                         ["memsysmetadata_dynamorio.json"])
        self.run_tool("dynamorio", "extract_metrics", "--report_file", "sim_patterns.drio-rep")
        extracted = self.load("memsyspatternconfig_unknown")
        self.assertTrue(SCANNED < extracted["read_size_histogram"]["8"] < SCANNED + 20000)
        self.assertIsNone(extracted["execution_time"])

        self.run_tool("dynamorio", "both", "--time", "--enable-memory-stats", "--executable", PATTERNS, "--executable_args", "scan")
        both = self.load("memsyspatternconfig_sim_patterns")
        self.assertAlmostEqual(both["total_reads"], extracted["total_reads"], delta=100)
        self.assertAlmostEqual(both["read_freq"] * both["execution_time"] / both["total_reads"], 1)
        self.assertGreater(both["peak_memory_kb"], 0)

    def test_a_report_gives_back_times_memory_and_gaps(self):
        self.run_tool("dynamorio", "both", "--time", "--enable-memory-stats", "--executable", PATTERNS, "scan")
        self.run_tool("dynamorio", "extract_metrics", "--report_file", "sim_patterns.drio-rep")
        both, extracted = self.load("memsyspatternconfig_sim_patterns"), self.load("memsyspatternconfig_unknown")
        self.assertAlmostEqual(extracted["execution_time"], both["execution_time"], delta=0.5)
        for key in "peak_memory_kb", "total_reads", "workingset_size", "read_size", "write_size_histogram":
            self.assertEqual(extracted[key], both[key], key)

        first = self.run_tool("dynamorio", "profiling", "--executable", "sh", "-c", "sleep 1.5; kill -9 $$ & wait", status=None)
        self.assertIn("missing: ", first.stderr)
        done = self.run_tool("dynamorio", "extract_metrics", "--report_file", "sh.drio-rep")
        self.assertEqual(re.findall("missing: .*", done.stderr), re.findall("missing: .*", first.stderr))

    def test_a_program_with_spaces_is_a_file_or_else_a_command(self):
        shutil.copy("/bin/echo", self.dir / "my echo")
        for program, name in (["./my echo", "a  b"], "my echo"), (["echo 'a  b'"], "echo"):
            done = self.run_tool("dynamorio", "both", "--executable", *program)
            self.assertEqual(done.stdout.splitlines()[0], "a  b")
            self.assertGreater(self.load(f"memsyspatternconfig_{name}")["total_reads"], 0)

    def test_a_report_after_megabytes_of_the_programs_output(self):
        report = "Instrumentation results:\n  number of reads: 5\n  number of writes: 2\n"
        (self.dir / "app.drio-rep").write_text("Profiling output:\n" + "another step\n" * 200000 + report)
        self.run_tool("dynamorio", "extract_metrics", "--report_file", "app.drio-rep")
        self.assertEqual(self.load("memsyspatternconfig_unknown")["total_reads"], 5)

    def test_a_report_of_another_profiler_is_refused(self):
        (self.dir / "global_summary.txt").write_text(SUMMARY)
        done = self.run_tool("perf", "extract_metrics", "--report_file", "global_summary.txt", status=1)
        self.assertIn("is not from perf but from nvbit", done.stderr)

    def test_protobuf_files_hold_every_access(self):
        (self.dir / "settings").write_bytes(b"# mine\r\nEnable_Trace = TRUE\r\nsample_window_refs=5000\r\npb_trace_output=t\r\n")
        self.run_tool("dynamorio", "both", "--config", "settings", "--executable", PATTERNS, "scan")
        pattern, outputs = self.load("memsyspatternconfig_sim_patterns"), self.load("memsysmetadata_dynamorio")["protobuf_outputs"]
        self.assertRegex(outputs["trace_file"], r"^t_\d+\.pb$")
        for name in outputs.values():
            self.memlens("import", "-f", "-o", "back.mlens", name)
            totals = self.report("back.mlens")["totals"]
            self.assertEqual((totals["reads"], totals["writes"]), (pattern["total_reads"], pattern["total_writes"]))
        windows = list(frames((self.dir / outputs["timeseries_file"]).read_bytes()))
        self.assertEqual(len(windows), -(-(pattern["total_reads"] + pattern["total_writes"]) // 5000))

    def test_each_window_has_the_lines_of_its_events(self):
        (self.dir / "settings").write_text("enable_trace=true\nsample_window_refs=700\n")
        self.run_tool("dynamorio", "profiling", "--config", "settings", "--executable", "true")
        addresses = [event[3] for event in self.messages("memtrace", 1)]
        for number, window in enumerate(self.messages("timeseries", 2)):
            mine = addresses[700 * number : 700 * (number + 1)]
            # Events have no sizes, and an access may reach into the next line.
            first_lines = {address // 64 for address in mine}
            self.assertTrue(len(first_lines) <= window[6] <= len(first_lines | {(address + 63) // 64 for address in mine}) + 16)

    def test_protobuf_timestamps_follow_the_wall_clock(self):
        (self.dir / "settings").write_text("enable_trace=true\n")
        before = time.time()
        self.run_tool("dynamorio", "profiling", "--config", "settings", "--executable", "sleep", "0.3")
        after = time.time()
        for stem, list_field, time_field in ("memtrace", 1, 1), ("timeseries", 2, 8):
            stamps = [message[time_field] / 1e6 - SECONDS_FROM_1601_TO_1970 for message in self.messages(stem, list_field)]
            self.assertEqual(stamps, sorted(stamps))
            self.assertTrue(before <= stamps[0] and stamps[0] + 0.3 <= stamps[-1] <= after, stem)

    def test_instruction_threshold_ends_the_program(self):
        (self.dir / "settings").write_text("enable_instruction_threshold=1\ninstruction_threshold=300000\n")
        done = self.run_tool("dynamorio", "both", "--config", "settings", "--executable", "sh", "-c",
                             "i=0; while [ $i -lt 9999 ]; do i=$((i + 1)); done; exit 9")
        self.assertLess(int(re.search(r"saw (\d+)", done.stdout)[1]), 300000)

    @needs_samples
    def test_the_shipped_settings(self):
        done = self.run_tool("dynamorio", "both", "--config", SHARED / "samples/memsysexplorer/memcount_config.txt",
                             "--executable", "true")
        self.assertNotIn("HLL", done.stdout)
        self.assertEqual(list(self.dir.glob("*.pb")), [])

    def test_sniper(self):
        flags = ["--config", "skylake", "--level", "l3", "--results_dir", "out"]
        self.run_tool("sniper", "profiling", *flags, "--executable", PATTERNS, "scan")
        self.run_tool("sniper", "extract_metrics", *flags[2:])
        stats = (self.dir / "out/memsys_stats.out").read_text()
        self.run_tool("sniper", "both", *flags, "--roi_mode", "icount", "--detailed", 1000, "--executable", PATTERNS, "scan")
        self.assertLess(self.load("memsyspatternconfig_sim_patterns")[0]["total_reads"], 1000)
        core = self.load("memsyspatternconfig_unknown")[0]
        self.assertTrue(16384 <= core["load_misses"] < 16384 + 1000)
        self.assertEqual(core["load_hits"] + core["load_misses"], core["total_reads"])
        self.assertIn(f'L3.loads,"[{core["total_reads"]}, 0,', stats)

    def test_snipers_database_holds_the_run(self):
        self.run_tool("sniper", "both", "--config", "gainestown", "--results_dir", ".", "--executable", PATTERNS, "scan")
        with closing(sqlite3.connect(self.dir / "sim.stats.sqlite3")) as db:
            values = dict(db.execute("SELECT objectname || '.' || metricname, value FROM names JOIN `values` USING (nameid) "
                                     "JOIN prefixes USING (prefixid) WHERE prefixname = 'roi-end' AND core = 0"))
        self.assertTrue(SCANNED < values["L1-D.load-size-8"] <= values["L1-D.loads"] < SCANNED + 100000)
        self.assertNotIn("L4.loads", values)
        stats = dict(csv.reader(io.StringIO((self.dir / "memsys_stats.out").read_text())))
        for name in "L1-I.loads", "L1-D.stores", "L2.workingset-size", "L3.load-misses", "dram.reads", "dram.writes":
            self.assertEqual(int(stats[name].strip("[]").split(",")[0]), values[name], name)
        metadata = self.load("memsysmetadata_sniper")
        self.assertEqual(metadata["sniper_config_contents"]["perf_model/l3_cache"]["cache_size"], "8192")
        self.assertEqual(len(metadata["simulated_cpu_types"]), 1)

        (self.dir / "sim.mlens").unlink()
        self.run_tool("sniper", "extract_metrics", "--results_dir", ".")
        both, extracted = self.load("memsyspatternconfig_sim_patterns"), self.load("memsyspatternconfig_unknown")
        self.assertEqual(len(both), int(metadata["sniper_config_contents"]["general"]["total_cores"]))
        self.assertEqual(extracted, both)

    @needs_samples
    def test_snipers_own_results_win_over_an_older_run(self):
        self.run_tool("sniper", "profiling", "--results_dir", "out", "--warmup", 5, "--executable", PATTERNS, "none")
        for name in "sim.out", "sim.cfg", "sim.stats.sqlite3":
            shutil.copyfile(SHARED / "samples/sniper/skylake-8core" / name, self.dir / "out" / name)
        self.run_tool("sniper", "extract_metrics", "--results_dir", "out", "--level", "l2")
        self.assertEqual(self.load("memsyspatternconfig_unknown")[0]["load_misses"], 1031)
        theirs = (SHARED / "samples/sniper/skylake-8core/memsys_stats.out").read_text().splitlines()
        self.assertEqual([line for line in (self.dir / "out/memsys_stats.out").read_text().splitlines() if "misses" not in line], theirs)

    def test_sim_out_reads_back(self):
        self.run_tool("sniper", "profiling", "--config", "gainestown", "--executable", PATTERNS, "fill")
        self.memlens("import", "-o", "back.mlens", "sim.out", "sim.cfg")
        ours, back = self.report("sim.mlens")["totals"], self.report("back.mlens")["totals"]
        self.assertEqual(back["instructions"], ours["instructions"])
        self.assertAlmostEqual(back["simulated_time_ns"], ours["simulated_time_ns"], delta=1)

    def test_perf(self):
        doctor = subprocess.run([MEMLENS, "doctor", "cpu-counters"], capture_output=True, text=True)
        if doctor.returncode and "(PMU)" not in doctor.stdout:
            self.skipTest("perf_event_open is not permitted")
        flags = ["--level", "l1", "--arch", "amd", "--events", "page-faults:u"]
        for action in "profiling", "both":
            self.run_tool("perf", action, *flags, "--executable", "sh", "-c", 'echo "$0" >> runs', "a b")
        self.assertEqual((self.dir / "runs").read_text(), "a b\n" * 6)
        self.run_tool("perf", "extract_metrics", "--level", "l1", "--report_file", "sh.perf-rep")
        both, extracted = self.load("memsyspatternconfig_sh"), self.load("memsyspatternconfig_unknown")
        self.assertEqual(extracted["total_reads"], both["total_reads"])
        self.assertEqual(both["total_reads"] is None, doctor.returncode != 0)
        self.assertAlmostEqual(extracted["execution_time"], both["execution_time"], 6)

    def test_nvbit_extraction(self):
        (self.dir / "global_summary.txt").write_text(SUMMARY)
        self.run_tool("nvbit", "extract_metrics", "--report_file", "global_summary.txt")
        pattern = self.load("memsyspatternconfig_unknown")
        self.assertEqual((pattern["total_reads"], pattern["workingset_size"], pattern["read_freq"]), (640, 122880, None))

    @needs_samples
    def test_ncu_extraction_knows_a_run_by_its_content(self):
        self.memlens("import", "-o", "app.ncu-rep", SHARED / "samples/ncu/raw-base.csv")
        for _ in range(2):
            self.run_tool("ncu", "extract_metrics", "--level", "dram", "--report_file", "app.ncu-rep")
        launches = len(self.report("app.ncu-rep", "--by", "launch")["launches"])
        self.assertEqual(len((self.dir / "memsys_stats.out").read_text().splitlines()), 1 + 2 * launches)
        self.assertEqual(len(list(self.dir.glob("memsyspatternconfig_*"))), 2 * launches)

    def test_metadata_has_the_compiler_and_no_secrets(self):
        for _ in range(2):
            self.run_tool("dynamorio", "both", "--executable", PATTERNS, "none", env={"PATH": "/usr/bin:/bin", "TOKEN": "hunter2"})
        metadata = self.load("memsysmetadata_dynamorio_1")
        self.assertIn("-O1", metadata["build_metadata"]["compiler_flags"][0])
        self.assertNotRegex(json.dumps(metadata), f"hunter2|{self.dir}")

    def test_mistakes_are_named(self):
        (self.dir / "bad").write_text("\nhll_bits=many\n")
        for args, message in [
            (["-p", "valgrind", "-a", "both"], "nvbit, ncu"),
            (["-p", "perf", "-a", "both"], "--executable"),
            (["-p", "perf", "-a", "extract_metrics"], "--report_file"),
            (["-p", "perf", "-a", "both", "--warmup", "5", "--executable", "true"], "does not take --warmup"),
            (["-p", "dynamorio", "-a", "both", "--level", "l5", "--executable", "true"], "--level takes"),
            (["-p", "sniper", "-a", "both", "--roi_mode", "icount", "--executable", "true"], "--detailed"),
            (["-p", "dynamorio", "-a", "both", "--config", "bad", "--executable", "true"], "bad:2: hll_bits"),
        ]:
            self.assertIn(message, self.memlens(*args, status=2).stderr)


if __name__ == "__main__":
    main()
