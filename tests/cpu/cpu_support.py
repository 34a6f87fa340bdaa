"""Shared by the tests of cpu-memory."""

import csv
import io
import platform
import subprocess
import unittest
from pathlib import Path

import harness

PROGRAMS = harness.PREFIX / "tests" / "cpu"
BUFFER = 0x10000000
EXIT_INSTRUCTIONS = 3
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())


def needs(*flags):
    return unittest.skipUnless(CPU_FLAGS.issuperset(flags), f"this processor lacks one of {', '.join(flags)}")


@unittest.skipUnless(platform.machine() == "x86_64", "the translator is for x86-64")
class CpuCase(harness.Case):
    def record(self, *command, options=(), **arguments):
        """Records run.mlens and returns the finished process."""
        return self.memlens("record", "-p", "cpu-memory", "-q", "-f", "-o", "run.mlens", *options, "--", *command,
                            **arguments)

    def rows(self, kind):
        return self.report("run.mlens", "--by", kind)["processes" if kind == "process" else kind + "s"]

    def named(self, kind):
        return {row["name"]: row for row in self.rows(kind)}

    def totals(self):
        report = self.report("run.mlens")
        self.assertEqual(report["gaps"], [])
        return report["totals"]

    def trace(self):
        return list(csv.DictReader(io.StringIO(self.memlens("trace", "run.mlens").stdout)))

    def series(self, metric):
        """The header and the rows of numbers."""
        header, *rows = csv.reader(io.StringIO(self.memlens("export", "run.mlens", "--format", "csv", "--metric",
                                                            metric).stdout))
        return header, [[float(cell or 0) for cell in row] for row in rows]

    def assemble(self, body, data=""):
        """A program of these instructions and an exit. `buf` is 1 MiB of zeros at BUFFER; `data` follows it."""
        (self.dir / "case.s").write_text(
            f".intel_syntax noprefix\n.globl _start\n_start:\n{body}\nmov eax, 231\nxor edi, edi\nsyscall\n"
            f".data\nbuf: .zero 1 << 20\n{data}\n")
        subprocess.run(["as", "-g", "case.s", "-o", "case.o"], cwd=self.dir, check=True)
        subprocess.run(["ld", f"-Tdata={BUFFER:#x}", "case.o", "-o", "case"], cwd=self.dir, check=True)
        return self.dir / "case"

    def assert_as_native(self, *command, options=(), **arguments):
        """Runs the command natively and recorded, compares output and status, and returns the output."""
        native = subprocess.run(list(map(str, command)), capture_output=True, cwd=self.dir, timeout=300, **arguments)
        status = native.returncode if native.returncode >= 0 else 128 - native.returncode
        recorded = self.record(*command, options=options, status=status, text=False, **arguments)
        self.assertEqual(recorded.stdout, native.stdout)
        if native.returncode >= 0:
            self.assertEqual(recorded.stderr, native.stderr)
            self.assertEqual(self.report("run.mlens")["gaps"], [])
        return native.stdout
