#!/usr/bin/env python3
"""Times cpu-counters beside `perf stat` on software events, which every machine has: wall time of the whole command."""

import shutil

import workloads
from timing import MEMLENS, MIB, measure, scratch

EVENTS = "page-faults:u,task-clock:u"
TOOLS = {
    "native": [],
    "cpu-counters": [MEMLENS, "record", "-qf", "-p", "cpu-counters", "-e", EVENTS, "-o", "bench.mlens", "--"],
    "perf stat": ["perf", "stat", "-e", EVENTS, "-o", "perf.txt", "--"],
}
REPEATS = 5


def main() -> None:
    if not shutil.which("perf"):
        print("perf stat: skipped, as perf is not installed")
        del TOOLS["perf stat"]
    print(f"{'':10}" + "".join(f"{tool:>14} s{'MiB':>6}" for tool in TOOLS))
    with scratch() as folder:
        for name, command in {"true": ["true"], **workloads.standard(folder)}.items():
            fastest = [min((measure(tool + command, folder) for _ in range(REPEATS)), key=lambda usage: usage.wall_s)
                       for tool in TOOLS.values()]
            print(f"{name:10}" + "".join(f"{usage.wall_s:16.3f}{usage.peak_bytes / MIB:6.0f}" for usage in fastest))


if __name__ == "__main__":
    main()
