"""Times gpu-memory's engines beside native runs. Usage: memory.py [WORKLOAD...]; MEMLENS_PREFIX names the installation."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from programs import MEMLENS, build, script

KERNELS = ["triad", "gather", "naive", "tiled", "tiny", "allocations", "copies"]
COMPUTE = ["triad", "gather", "naive", "tiled", "pytorch"]
MODES = {
    "inline, global": ["--engine", "inline", "--spaces", "global"],
    "inline, all spaces": ["--engine", "inline"],
    "Sanitizer, all spaces": ["--engine", "sanitizer"],
}
TORCH_STEPS = "4"

Timings = dict[str, tuple[float, str]]


def timings(command: list[str]) -> Timings:
    """Each line that a workload prints is a name, milliseconds and a checksum."""
    lines = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout.splitlines()
    return {name: (float(ms), checksum) for name, ms, checksum in map(str.split, lines)}


def profiled(command: list[str], options: list[str], folder: Path) -> Timings:
    run = str(folder / "bench.mlens")
    result = timings([MEMLENS, "record", "-p", "gpu-memory", "-qfo", run, *options, "--", *command])
    report = json.loads(subprocess.check_output([MEMLENS, "report", run, "--format", "json"]))
    # The Sanitizer API has no callback for tensor copies and spills, so that engine does less work where they occur.
    if gaps := [gap for gap in report["gaps"] if not ("sanitizer" in options and gap["reason"].startswith(("UTMA", "register-spilling")))]:
        sys.exit(f"the run is incomplete: {gaps}")
    return result


def compare(command: list[str], folder: Path) -> dict[str, float]:
    """Prints a row for each workload. Returns how many times faster the inline engine was than the other."""
    native = timings(command)
    modes = [profiled(command, options, folder) for options in MODES.values()]
    leads = {name: modes[-1][name][0] / modes[-2][name][0] for name in native}
    for name, (ms, checksum) in native.items():
        if any(mode[name][1] != checksum for mode in modes):
            sys.exit(f"{name}: the result changed under probes")
        ratios = [mode[name][0] / ms for mode in modes] + [leads[name]]
        print(f"| {name} | {ms:.2f} ms | " + " | ".join(f"{ratio:.2f}x" for ratio in ratios) + " |", flush=True)
    return leads


def main(wanted: list[str]) -> None:
    print("| workload | native | " + " | ".join(MODES) + " | Sanitizer / inline |\n|" + "---|" * (3 + len(MODES)))
    leads: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if kernels := [kernel for kernel in KERNELS if kernel in wanted]:
            leads |= compare([build("bench/gpu/workloads.cu", folder), "time", *kernels], folder)
        if "pytorch" in wanted:
            step = script("torch_step.py", TORCH_STEPS)
            timings(step)  # or the native first step would include reading PyTorch from disk
            leads |= compare(step, folder)
    if compute := [workload for workload in COMPUTE if workload in leads]:
        mean = statistics.geometric_mean(leads[workload] for workload in compute)
        print(f"\nInline is {mean:.1f} times as fast as the sanitizer engine (geometric mean of {', '.join(compute)}).")


if __name__ == "__main__":
    main(sys.argv[1:] or [*KERNELS, "pytorch"])
