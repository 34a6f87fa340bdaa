"""The memory that gpu-memory adds, on the GPU and in the program. Needs a GPU that nothing else is using."""

import subprocess
import tempfile
import time
from pathlib import Path

from memory import HERE, PREFIX

CASES = [(1, 10), (1, 100_000), (32 << 10, 10)]


def mebibytes(command: list[str]) -> list[int]:
    return [int(word) for word in subprocess.check_output(command, text=True).split()]


def main() -> None:
    print("| allocated | graph replays | added on the GPU | added in the program | whole recording |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        program, run = str(Path(folder, "footprint")), str(Path(folder, "run.mlens"))
        subprocess.run(["nvcc", "-O2", "-arch=native", "-o", program, str(HERE / "footprint.cu")], check=True)
        for allocated, replays in CASES:
            command = [program, str(allocated), str(replays)]
            native = mebibytes(command)
            start = time.perf_counter()
            profiled = mebibytes([str(PREFIX / "bin/memlens"), "record", "-qfo", run, "--", *command])
            added = " | ".join(f"{after - before} MiB" for before, after in zip(native, profiled))
            print(f"| {allocated} MiB | {replays} | {added} | {time.perf_counter() - start:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
