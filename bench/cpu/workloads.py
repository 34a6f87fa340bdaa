"""The programs that the CPU profilers are timed on, and the means to time them."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("MEMLENS_PREFIX", ROOT / "build"))
MEMLENS = str(PREFIX / "bin" / "memlens")

SQL = """
CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
INSERT INTO t SELECT i, i * 7919 % 100003, 'row ' || (i * 31 % 5003) FROM n;
CREATE INDEX by_a ON t (a);
SELECT count(*), max(s) FROM (SELECT sum(a) AS s FROM t GROUP BY b);
SELECT count(*) FROM t x JOIN t y ON y.a = x.id;
"""
PYTHON = """
d = {}
for i in range(1500000):
    k = i * 7919 % 100003
    d[k] = d.get(k, 0) + i
print(len(d))
"""
PERL = r"my %n; while (<>) { $n{lc $_}++ for /\w+/g } print scalar(keys %n), qq(\n)"
NODE = """
const a = Array.from({length: 1e6}, (_, i) => i * 7919 % 1000003).sort((x, y) => x - y);
const m = new Map();
for (const x of a) m.set(x % 50021, x);
console.log(m.size);
"""


@dataclass
class Usage:
    cpu_s: float
    wall_s: float
    peak_bytes: int
    output: bytes


def source_text(folder: Path, size: int = 8_000_000) -> str:
    """A file of that many bytes of the system's C headers."""
    text = bytearray()
    for header in sorted(Path("/usr/include").rglob("*.h")):
        if len(text) < size and header.is_file():
            text += header.read_bytes()
    path = folder / "source.txt"
    path.write_bytes(text[:size])
    return str(path)


def _present(commands: dict[str, list[str]]) -> dict[str, list[str]]:
    for name, command in commands.items():
        if not shutil.which(command[0]):
            print(f"{name}: left out, as {command[0]} is not installed", file=sys.stderr)
    return {name: command for name, command in commands.items() if shutil.which(command[0])}


def standard(folder: Path) -> dict[str, list[str]]:
    """The six workloads that the probes were tuned on. Their inputs are made in `folder`."""
    subprocess.run(["cmake", "--build", PREFIX, "-t", "cpu_workloads"], check=True, stdout=subprocess.DEVNULL)
    built = PREFIX / "bench" / "cpu"
    return _present({
        "matmul": [str(built / "matmul")],
        "chase": [str(built / "chase")],
        "gzip": ["gzip", "-6", "-c", source_text(folder)],
        "sqlite": ["sqlite3", ":memory:", SQL],
        "python": [sys.executable, "-I", "-S", "-c", PYTHON],
        "threads": [str(built / "threads")],
    })


def others(folder: Path) -> dict[str, list[str]]:
    """Workloads that no tuning looked at."""
    text = source_text(folder)
    return _present({
        "bzip2": ["bzip2", "-c", text],
        "xz": ["xz", "-1", "-T1", "-c", text],
        "sort": ["sort", "--parallel=1", text, text, text],
        "perl": ["perl", "-e", PERL, text],
        "awk": ["awk", "{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (w in n) k++; print k }", text, text, text],
        "node": ["node", "-e", NODE],
    })


def measure(command: list[str], folder: Path) -> Usage:
    """Runs the command in `folder`. CPU time includes all its children, and the peak is that of the largest."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss * 1024, output)
