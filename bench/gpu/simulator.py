#!/usr/bin/env python3
"""Compares the simulated H100's traffic with ncu's counters. Arguments are passed on to `memlens simulate`."""

import csv
import json
import subprocess
import sys
import tempfile

from programs import MEMLENS, build

SECTOR_BYTES = 32
MIB = 1 << 20
COUNTERS = {
    "L2 reads": "lts__t_sectors_srcunit_tex_op_read.sum",
    "DRAM reads": "dram__sectors_read.sum",
    "DRAM writes": "dram__sectors_write.sum",
}


def output(folder: str, *command: str) -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


def measured(folder: str) -> list[list[float]]:
    """Bytes, for each launch and counter. ncu empties the caches before each launch."""
    text = output(folder, "ncu", "--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base",
                  "--metrics", ",".join(COUNTERS.values()), "./cache_patterns")
    rows = list(csv.DictReader(line for line in text.splitlines() if line.startswith('"')))[1:]
    return [[float(row[name].replace(",", "")) * SECTOR_BYTES for name in COUNTERS.values()] for row in rows]


def simulated(folder: str) -> dict[str, list[float]]:
    output(folder, MEMLENS, "record", "-q", "-p", "gpu-memory", "--trace", "-o", "traced.mlens", "--", "./cache_patterns")
    output(folder, MEMLENS, "simulate", "traced.mlens", "--set", "gpu/l2_cache/flush_each_launch=true", *sys.argv[1:])
    kernels = json.loads(output(folder, MEMLENS, "report", "simulated.mlens", "--format", "json"))["kernels"]
    return {kernel["name"].removeprefix("void ").split("(")[0]:
            [kernel["l2"]["reads"] * SECTOR_BYTES, kernel["dram_read_bytes"], kernel["dram_write_bytes"]]
            for kernel in kernels}


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="memlens-bench-") as folder:
        build("bench/gpu/cache_patterns.cu", folder)
        real, ours = measured(folder), simulated(folder)
    print(f"{'MiB':14}" + "".join(f"{title + ': ncu':>18}{'simulated':>11}" for title in COUNTERS))
    for (name, estimates), counts in zip(ours.items(), real, strict=True):
        print(f"{name:14}" + "".join(f"{count / MIB:18.1f}{estimate / MIB:11.1f}"
                                     for count, estimate in zip(counts, estimates)))


if __name__ == "__main__":
    main()
