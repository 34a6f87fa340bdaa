"""Whole files of every format that `import` reads, for tests/fuzz to damage. They are the other tests' own."""

import gzip
import json
import shutil

import test_address_traces as traces
import test_gpgpusim_log as gpgpusim
import test_memsys_files as memsys
import test_ncu as ncu
import test_perf as perf
import test_sniper as sniper
from importing import framed

TAGS = "one: 1.5\nmany: 1 2 3\nby: 0 5\nby: 4 6\ntwo: 0 1 7\ntwo: 1 0 8\nfew: 9,1 3,2\nslots: 4\nLtworeadhit: 5\n"
WINDOW = {"thread_id": 1, "read_count": 5, "write_count": 2, "wss_exact": 3, "timestamp": 13405630806889529}
CORE = {**memsys.PATTERN, "exp_name": "SniperProfilers", "benchmark_name": "core_0", "read_size_histogram": {"4": 5}}
INPUTS = {
    "gpgpu-sim-tags": ["".join(gpgpusim.sample(500 * (n % 3 + 1), 40 * (n % 3), n // 3 * 90, TAGS) for n in range(6)),
                       "slots, scalar, 1, scalar, int\nmany, stackedbar, 0, stackbar, int\n"],
    "memcount": [memsys.MEMCOUNT + "TIMESTAT: Peak_Memory=5KB\n# Missing: some\n", json.dumps(memsys.PATTERN)],
    "memcount-settings": ["# mine\ncache_line_size=64\nenable_trace=true\npb_trace_output=t\n"],
    "memsys-cores": [json.dumps([CORE, CORE]), json.dumps({"cpu_cache": {"L2": "1K"}, "dram_size_MB": 5, "gpu_name": "g"})],
    "memsys-launches": ["Kernel,execution time,dram reads\r\nk,5.0,7\r\nsum,1,2\r\nTotal,6,9\r\n"],
    "memsys-workloads": ["opt_flags,workload,total_reads,total_writes,read_freq\nO3,gemm,5,2,1.5\n"],
    "ncu-details": [ncu.DETAILS],
    "ncu-raw": [ncu.RAW + "==ERROR== The application returned an error code (9).\n"],
    "ncu-summary": ["Process ID,Kernel Name,Device,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n7,k,0,4,a__b.sum,us,1,3,2\n"],
    "ncu-text": [ncu.TEXT],
    "nvbit": [memsys.SUMMARY],
    "perf-csv": [perf.CSV],
    "perf-intervals": ["".join(f"     {t}.000000001,CPU{cpu},1000,,cycles,1000000,50.00,,\n" for t in (1, 2) for cpu in (0, 1))],
    "perf-json": [perf.JSON],
    "perf-text": [perf.TEXT + perf.TEXT.replace("L1-dcache-loads:u", "cpu_atom/cycles/u")],
    "perf-text-intervals": ["".join(f"     {t}.000000001 S0-D0-C{core} 2  1,000   cycles  (50.00%)\n" for t in (1, 2) for core in (0, 1))],
    "sniper-text": [sniper.TABLE, sniper.LIST, "[perf_model/core]\nfrequency[] = 2.5,1\n"],
    "trace-bare": [traces.BARE],
    "trace-protobuf": [framed(traces.EVENTS)],
    "trace-table": [traces.TABLE],
    "windows-bare": [memsys.BARE],
    "windows-csv": [memsys.TABLE],
    "windows-framed": [memsys.FRAMED],
    "windows-json": [json.dumps({"metadata": {"cache_line_size": 64, "command": "ls"}, "samples": [WINDOW, WINDOW]})],
}


def make(top):
    for name, contents in INPUTS.items():
        (top / name).mkdir()
        for number, content in enumerate(contents):
            (top / name / str(number)).write_bytes(content if isinstance(content, bytes) else content.encode())
    (top / "sniper-database").mkdir()
    sniper.write_database(top / "sniper-database/0")
    folder = shutil.copytree(gpgpusim.OWN, top / "gpgpu-sim", ignore=shutil.ignore_patterns("*.json", "*.gz"))
    (folder / "log").write_bytes(gzip.decompress(b"".join(gpgpusim.members()[:3])))
