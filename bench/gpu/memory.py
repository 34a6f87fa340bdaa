"""Times gpu-memory beside native runs. Usage: memory.py [WORKLOAD...]; MEMLENS_PREFIX names the installation."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PREFIX = Path(os.environ.get("MEMLENS_PREFIX", ROOT if (ROOT / "bin").is_dir() else ROOT / "build"))
KERNELS = ["triad", "gather", "naive", "tiled", "tiny", "allocations", "copies"]
MODES = {"global": ["--spaces", "global"], "all spaces": []}

Timings = dict[str, tuple[float, str]]


def timings(command: list[str]) -> Timings:
    """Each line that a workload prints is a name, milliseconds and a checksum."""
    lines = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout.splitlines()
    return {name: (float(ms), checksum) for name, ms, checksum in map(str.split, lines)}


def profiled(command: list[str], options: list[str], folder: Path) -> Timings:
    memlens, run = str(PREFIX / "bin/memlens"), str(folder / "bench.mlens")
    result = timings([memlens, "record", "-p", "gpu-memory", "-qfo", run, *options, "--", *command])
    report = json.loads(subprocess.check_output([memlens, "report", run, "--format", "json"]))
    if not report["complete"]:
        sys.exit(f"the run is incomplete: {report['gaps']}")
    return result


def compare(command: list[str], folder: Path) -> None:
    native = timings(command)
    modes = [profiled(command, options, folder) for options in MODES.values()]
    for name, (ms, checksum) in native.items():
        if any(mode[name][1] != checksum for mode in modes):
            sys.exit(f"{name}: the result changed under probes")
        print(f"| {name} | {ms:.2f} ms | " + " | ".join(f"{mode[name][0] / ms:.2f}x" for mode in modes) + " |", flush=True)


def main(wanted: list[str]) -> None:
    print("| workload | native | " + " | ".join(MODES) + " |\n|" + "---|" * (2 + len(MODES)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if kernels := [kernel for kernel in KERNELS if kernel in wanted]:
            program = str(folder / "workloads")
            subprocess.run(["nvcc", "-O2", "-arch=native", "-o", program, str(HERE / "workloads.cu")], check=True)
            compare([program, "time", *kernels], folder)
        if "pytorch" in wanted:
            compare([sys.executable, str(HERE / "torch_step.py")], folder)


if __name__ == "__main__":
    main(sys.argv[1:] or [*KERNELS, "pytorch"])
