"""The programs that the CPU profilers are timed on."""

import shutil
import sys
from pathlib import Path

from timing import PROGRAMS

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
            print(f"{name}: skipped, as {command[0]} is not installed", file=sys.stderr)
    return {name: command for name, command in commands.items() if shutil.which(command[0])}


def standard(folder: Path) -> dict[str, list[str]]:
    """The six workloads that the probes were tuned on. Their inputs are made in `folder`."""
    return _present({
        "matmul": [str(PROGRAMS / "matmul")],
        "chase": [str(PROGRAMS / "chase")],
        "gzip": ["gzip", "-6", "-c", source_text(folder)],
        "sqlite": ["sqlite3", ":memory:", SQL],
        "python": [sys.executable, "-I", "-S", "-c", PYTHON],
        "threads": [str(PROGRAMS / "threads")],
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
