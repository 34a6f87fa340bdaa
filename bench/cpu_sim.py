#!/usr/bin/env python3
"""Times cpu-sim beside cachegrind (`speed`), or compares its simulated time with measured time (`accuracy`)."""

import argparse
import math
import statistics
from pathlib import Path

import workloads
from cpu_memory import TOOLS, runnable, totals
from timing import MEMLENS, MIB, best, measure, scratch

SIMULATE = [MEMLENS, "record", "-p", "cpu-sim", "-q", "-f", "-o", "bench.mlens"]
NATIVE_RUNS = 5
THREADS = {"threads": 2}


def speed(commands: dict[str, list[str]], folder: Path, repeat: int) -> None:
    """CPU time of the whole command, and the memory that it adds with timing."""
    has_peer = runnable(["cachegrind"])
    print(f"{'':10}{'native s':>10}{'cachegrind s':>14}{'caches s':>10}{'timed s':>10}{'speed-up':>10}{'timed MIPS':>12}"
          f"{'extra MiB':>11}")
    speed_ups, rates = [], []
    for name, command in commands.items():
        peer_s = best(TOOLS["cachegrind"] + command, folder, repeat).cpu_s if has_peer else math.nan
        native, caches, timed = (best(tool + command, folder, repeat)
                                 for tool in ([], [*SIMULATE, "--no-timing", "--"], [*SIMULATE, "--"]))
        speed_ups.append(peer_s / caches.cpu_s)
        rates.append(totals(folder)["instructions"] / timed.cpu_s / 1e6)
        print(f"{name:10}{native.cpu_s:10.2f}{peer_s:14.2f}{caches.cpu_s:10.2f}{timed.cpu_s:10.2f}{speed_ups[-1]:9.2f}x"
              f"{rates[-1]:12.0f}{(timed.peak_bytes - native.peak_bytes) / MIB:11.0f}", flush=True)
    print(f"{'geomean':54}{statistics.geometric_mean(speed_ups):9.2f}x{statistics.geometric_mean(rates):12.0f}\n")


def accuracy(commands: dict[str, list[str]], folder: Path) -> None:
    """Against the fastest of several native runs, with the kernel's time left in.

    A busy host stretches the wall clock, so a run's CPU time for each of its threads stands in where that is less.
    """
    print(f"{'':10}{'measured s':>12}{'simulated s':>13}{'error':>8}")
    errors = []
    for name, command in commands.items():
        runs = [measure(command, folder) for _ in range(NATIVE_RUNS)]
        measured = min(min(run.wall_s, run.cpu_s / THREADS.get(name, 1)) for run in runs)
        measure([*SIMULATE, "--", *command], folder)
        simulated = totals(folder)["simulated_time_ns"] / 1e9
        errors.append(simulated / measured - 1)
        print(f"{name:10}{measured:12.3f}{simulated:13.3f}{errors[-1]:+8.0%}", flush=True)
    print(f"{'mean of the sizes':35}{statistics.mean(map(abs, errors)):8.0%}\n")


def held_out(folder: Path) -> dict[str, list[str]]:
    """Programs that `host` was not calibrated on."""
    text = workloads.source_text(folder)
    others = workloads.others(folder)
    others.pop("node", None)  # what its compiler and collector threads do depends on the clock
    return others | {
        "md5sum": ["md5sum", *[text] * 12],
        "sed": ["sed", "-E", r"s/([a-z]+)_([a-z]+)/\2_\1/", text],
        "wc": ["wc", "-w", *[text] * 8],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("names", nargs="*", help="workloads; all by default")
    parser.add_argument("--repeat", type=int, default=1, help="for speed: take the best of this many runs")
    arguments = parser.parse_args()

    with scratch() as folder:
        groups = [workloads.standard(folder)] + ([held_out(folder)] if arguments.what == "accuracy" else [])
        for group in groups:
            chosen = {name: command for name, command in group.items() if name in (arguments.names or group)}
            if chosen and arguments.what == "speed":
                speed(chosen, folder, arguments.repeat)
            elif chosen:
                accuracy(chosen, folder)


if __name__ == "__main__":
    main()
