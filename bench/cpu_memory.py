#!/usr/bin/env python3
"""Times cpu-memory beside native runs and cachegrind: CPU time of the whole command, the best of a few runs."""

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path

import workloads
from timing import MEMLENS, MIB, Usage, best, measure, scratch

RECORD = [MEMLENS, "record", "-p", "cpu-memory", "-q", "-f", "-o", "bench.mlens"]
TOOLS = {
    "default": [*RECORD, "--"],
    "detail": [*RECORD, "--detail", "--"],
    "reuse": [*RECORD, "--reuse", "--"],
    "trace": [*RECORD, "--trace", "--"],
    "cachegrind": ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=cachegrind.out",
                   "--log-file=cachegrind.log"],
}
START_UP_RUNS = 21


def runnable(tools: list[str]) -> list[str]:
    missing = [tool for tool in tools if not shutil.which(TOOLS[tool][0])]
    for tool in missing:
        print(f"{tool}: skipped, as {TOOLS[tool][0]} is not installed")
    return [tool for tool in tools if tool not in missing]


def totals(folder: Path) -> dict[str, float]:
    report = subprocess.check_output([MEMLENS, "report", "bench.mlens", "--format", "json"], cwd=folder)
    return dict(json.loads(report)["totals"])


def memory_use(command: list[str], folder: Path, native: Usage) -> str:
    """The default profile's extra memory, and the working set."""
    extra = measure(TOOLS["default"] + command, folder).peak_bytes - native.peak_bytes
    return f"{extra / MIB:10.1f}{totals(folder)['working_set_bytes'] / MIB:10.1f}"


def compare(commands: dict[str, list[str]], tools: list[str], folder: Path, repeat: int) -> None:
    print(f"{'':10}{'native s':>10}" + "".join(f"{tool:>12}" for tool in tools) + f"{'extra MiB':>10}{'set MiB':>10}")
    ratios: dict[str, list[float]] = {tool: [] for tool in tools}
    for name, command in commands.items():
        native = best(command, folder, repeat, "native.out")
        print(f"{name:10}{native.cpu_s:10.3f}", end="", flush=True)
        for tool in tools:
            usage = best(TOOLS[tool] + command, folder, repeat if tool == "default" else 1, "profiled.out")
            if (folder / "profiled.out").read_bytes() != (folder / "native.out").read_bytes():
                raise SystemExit(f"{name} printed something else under {tool}")
            ratios[tool].append(usage.cpu_s / native.cpu_s)
            print(f"{ratios[tool][-1]:11.2f}x", end="", flush=True)
        print(memory_use(command, folder, native))
    print(f"{'geomean':20}" + "".join(f"{statistics.geometric_mean(ratios[tool]):11.2f}x" for tool in tools), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads; all by default")
    parser.add_argument("--tools", default="default,detail,reuse,cachegrind", help=f"any of {','.join(TOOLS)}")
    parser.add_argument("--repeat", type=int, default=3, help="runs of the native program and the default profile")
    arguments = parser.parse_args()

    with scratch() as folder:
        for group in (workloads.standard(folder), workloads.others(folder)):
            chosen = {name: command for name, command in group.items() if name in (arguments.names or group)}
            if chosen:
                compare(chosen, runnable(arguments.tools.split(",")), folder, arguments.repeat)
        runs = [measure(TOOLS["default"] + ["true"], folder) for _ in range(START_UP_RUNS)]
        print(f"start-up, all of `record -- true`, median: {statistics.median(run.wall_s for run in runs) * 1e3:.1f} ms, "
              f"{statistics.median(run.cpu_s for run in runs) * 1e3:.1f} ms of CPU time")


if __name__ == "__main__":
    main()
