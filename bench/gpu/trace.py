"""Times gpu-memory's --trace. Usage: trace.py [WORKLOAD...]; MEMLENS_PREFIX names the installation."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory import timings
from programs import MEMLENS, build

KERNELS = ["triad", "naive", "tiled", "gather"]


def record(command: list[str], run: Path, *options: str) -> tuple[float, float, int]:
    """The mean milliseconds of a warm launch, the seconds of the whole command, and the accesses of all launches."""
    start = time.monotonic()
    ((ms, _),) = timings([MEMLENS, "record", "-p", "gpu-memory", "-qfo", str(run), *options, "--", *command]).values()
    seconds = time.monotonic() - start
    report = json.loads(subprocess.check_output([MEMLENS, "report", str(run), "--format", "json"]))
    if not report["complete"]:
        sys.exit(f"the run is incomplete: {report['gaps']}")
    return ms, seconds, report["totals"]["traced_accesses"] // report["totals"]["launches"]


def measure(program: str, kernel: str, run: Path) -> None:
    ((native_ms, _),) = timings([program, "sustain", kernel]).values()
    ms, _, accesses = record([program, "sustain", kernel], run, "--trace")
    totals = json.loads(subprocess.check_output([MEMLENS, "report", str(run), "--format", "json"]))["totals"]
    size = Path(f"{run}.trace").stat().st_size / totals["traced_accesses"]
    once = [record([program, "once", kernel], run, option)[1] for option in ("--trace", "--activity", "--reuse")]
    print(f"| {kernel} | {accesses / 1e6:.1f}M | {accesses / ms / 1e3:.0f}M | {ms / native_ms:.0f}x | {size:.1f} | "
          + " | ".join(f"{seconds:.1f} s" for seconds in once) + " |", flush=True)


def main(kernels: list[str]) -> None:
    print("| workload | accesses a launch | a second | slowdown | bytes each | `--trace` | `--activity` | `--reuse` |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        program = build("bench/gpu/workloads.cu", folder)
        for kernel in kernels:
            measure(program, kernel, Path(folder) / "bench.mlens")


if __name__ == "__main__":
    main(sys.argv[1:] or KERNELS)
