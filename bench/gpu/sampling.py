"""The cost of gpu-stalls and gpu-timeline beside native, and of gpu-counters beside ncu. Needs a GPU, nvcc and PyTorch.

Usage: python3 bench/gpu/sampling.py [step] [counters] [replay]
"""

import subprocess
import sys
import tempfile
import time

from programs import MEMLENS, build, script

STEPS = 40
ONE_PASS = "dram__bytes_read.sum,dram__bytes_write.sum,lts__t_sectors_op_read.sum,lts__t_sectors_op_write.sum"
TWO_PASSES = ONE_PASS + ",lts__t_sectors_op_read_lookup_miss.sum"


def run(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, output


def record(folder: str, profiler: str, *options: str) -> list[str]:
    return [MEMLENS, "record", "-qf", "-p", profiler, "-o", f"{folder}/run.mlens", *options, "--"]


def compare_step(folder: str) -> None:
    """The best warm step as the program times it, and the whole command with start-up and interpretation."""
    program = script("torch_step.py", str(STEPS))
    native_ms = 0.0
    for name in ("native", "gpu-stalls", "gpu-timeline"):
        seconds, output = run(program if name == "native" else record(folder, name) + program)
        step_ms = next(float(line.split()[1]) for line in output.splitlines() if line.startswith("pytorch "))
        native_ms = native_ms or step_ms
        print(f"{name:<14}{step_ms:8.2f} ms a step {step_ms / native_ms:6.2f}x   whole command {seconds:.1f} s", flush=True)


def compare_counters(folder: str, metrics: str, launches: int) -> None:
    """Whole commands. ncu runs in both of its ways, with its cache and clock controls off, which is its fastest."""
    program = [build("tests/gpu/programs/sampled.cu", folder), "launches", str(launches)]
    ours, _ = run(record(folder, "gpu-counters", "--metrics", metrics) + program)
    print(f"{launches} launches, {metrics}\n  gpu-counters              {ours:6.2f} s", flush=True)
    for mode in ("application", "kernel"):
        theirs, _ = run(["ncu", "--clock-control", "none", "--cache-control", "none", "--replay-mode", mode, "--metrics",
                         metrics, "-f", "-o", f"{folder}/ncu", *program])
        print(f"  ncu, {mode + ' replay':<21}{theirs:6.2f} s {theirs / ours:6.1f}x ours", flush=True)


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if "step" in parts:
            compare_step(folder)
        if "counters" in parts:
            compare_counters(folder, ONE_PASS, 1000)
        if "replay" in parts:
            compare_counters(folder, TWO_PASSES, 100)


if __name__ == "__main__":
    main(sys.argv[1:] or ["step", "counters", "replay"])
