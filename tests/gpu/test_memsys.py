"""MemSysExplorer's nvbit and ncu on real hardware. `triad` reads two arrays of 128 MiB and writes a third."""

import csv
import json
import os
import re

import hardware
from harness import Case, main

ARRAY_BYTES = 128 << 20


@hardware.needs_gpu
class CommandLine(Case):
    def run_all_actions(self, tool, flags, report, name):
        """Returns the pattern files of `both` and of `extract_metrics`."""
        program = ["--executable", hardware.build("bench/gpu/cache_patterns.cu")]
        self.done = self.memlens("-p", tool, "-a", "profiling", *flags, *program)
        self.memlens("-p", tool, "-a", "extract_metrics", *flags, "--report_file", report)
        self.memlens("-p", tool, "-a", "both", *flags, *program)
        return [json.loads((self.dir / f"memsyspatternconfig_{stem}.json").read_text()) for stem in name]

    def test_nvbit(self):
        both, extracted = self.run_all_actions("nvbit", [], "global_summary.txt", ["cache_patterns", "unknown"])
        self.assertEqual(self.done.stdout.count("grid size 1024,1,1 - block size 256,1,1"), 10)
        self.assertEqual(both["total_reads"], extracted["total_reads"])
        self.assertAlmostEqual(both["read_size"], extracted["read_size"])
        self.assertAlmostEqual(both["workingset_size"] / ARRAY_BYTES, 3, delta=0.01)

    def test_nvbit_is_verbose(self):
        program = hardware.build("bench/gpu/cache_patterns.cu")
        done = self.memlens("-p", "nvbit", "-a", "profiling", "--executable", program, env={**os.environ, "TOOL_VERBOSE": "1"})
        self.assertRegex(done.stdout, r"Inspecting CUfunction 0x\w+ name triad.*\nInstr \d+ @ 0x\w+ \(\d+\) - .*LDG")
        addresses = dict(re.findall(r"Kernel pc (\w+) - Kernel name (.*?) - ", done.stdout))
        self.assertEqual(sorted(addresses.values()), sorted(set(re.findall(r"Kernel name (.*?) - ", done.stdout))))
        self.assertFalse({"0x" + 16 * "0", "0x" + 16 * "f"} & addresses.keys())

    def test_nvbit_keeps_to_a_range_of_instructions(self):
        def accesses(**bounds):
            program = hardware.build("bench/gpu/cache_patterns.cu")
            self.memlens("-p", "nvbit", "-a", "both", "--executable", program, env={**os.environ, **bounds})
            (path,) = self.dir.glob("memsyspatternconfig_*.json")
            pattern = json.loads(path.read_text())
            path.unlink()
            return pattern["total_reads"] + pattern["total_writes"]

        early, late = accesses(INSTR_END="16"), accesses(INSTR_BEGIN="16")
        self.assertGreater(min(early, late), 0)
        self.assertEqual(early + late, accesses())

    def test_ncu(self):
        for pattern in self.run_all_actions("ncu", ["--level", "dram"], "cache_patterns.ncu-rep", ["triad", "triad_1"]):
            self.assertAlmostEqual(pattern["total_reads"] * 32 / ARRAY_BYTES, 2, delta=0.3)
            self.assertGreater(pattern["execution_time"], 0)

    def test_ncu_without_a_level_has_the_custom_counters(self):
        self.memlens("-p", "ncu", "-a", "both", "--executable", hardware.build("bench/gpu/cache_patterns.cu"))
        with open(self.dir / "memsys_stats.out", newline="") as stats:
            triad = next(row for row in csv.DictReader(stats) if row["Kernel"] == "triad")
        self.assertEqual(int(triad["threads launched"]), 32 * int(triad["warps launched"]))
        self.assertTrue(0 < float(triad["achieved occupancy"]) <= 100)
        self.assertGreater(json.loads((self.dir / "memsyspatternconfig_triad.json").read_text())["total_reads"], 0)


if __name__ == "__main__":
    main()
