"""The memory that gpu-memory adds, on the GPU and in the program. Needs a GPU that nothing else is using."""

import importlib.util
import subprocess
import tempfile
import time
from pathlib import Path

from programs import MEMLENS, build, script

REPLAYS = [(1, 10), (1, 100_000), (32 << 10, 10)]
STREAMS = [1, 16]


def mebibytes(command: list[str]) -> list[int]:
    return [int(word) for word in subprocess.check_output(command, text=True).split()]


def compare(name: str, command: list[str], run: str) -> None:
    allocated, *native = mebibytes(command)
    start = time.perf_counter()
    _, *profiled = mebibytes([MEMLENS, "record", "-qfo", run, "--", *command])
    added = " | ".join(f"{after - before} MiB" for before, after in zip(native, profiled))
    print(f"| {name} | {allocated} MiB | {added} | {time.perf_counter() - start:.1f} s |", flush=True)


def main() -> None:
    print("| program | allocated | added on the GPU | added in the program | whole recording |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        program, run = build("bench/gpu/footprint.cu", folder), str(Path(folder, "run.mlens"))
        for allocated, replays in REPLAYS:
            compare(f"{replays} graph replays", [program, str(allocated), str(replays)], run)
        for streams in STREAMS if importlib.util.find_spec("torch") else []:
            compare(f"matmuls on {streams} streams", script("torch_streams.py", str(streams)), run)


if __name__ == "__main__":
    main()
