"""Where the memlens under test is, and the means to time a command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))
import installation

ROOT, MEMLENS, NVCC = installation.ROOT, installation.MEMLENS, installation.NVCC
PROGRAMS = installation.PREFIX / "bench"
MIB = 1 << 20


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_bytes: int


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="memlens-bench-") as name:
        yield Path(name)


def measure(command: Sequence[str | Path], folder: Path, output: str = os.devnull) -> Usage:
    """Runs the command in `folder`. CPU time includes all its children, and the peak is that of the largest.

    The peak comes from GNU time, as a child of this process would start with this process's own.
    """
    with open(folder / output, "wb") as out, open(folder / "stderr", "w+b") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(["time", "-f", "%M", *command], cwd=folder, stdin=subprocess.DEVNULL, stdout=out,
                                   stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        messages.seek(0)
        text = messages.read().decode(errors="replace")
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{text}")
    return Usage(wall_s, usage.ru_utime + usage.ru_stime, int(text.split()[-1]) * 1024)


def best(command: Sequence[str | Path], folder: Path, repeat: int, output: str = os.devnull) -> Usage:
    return min((measure(command, folder, output) for _ in range(repeat)), key=lambda usage: usage.cpu_s)
