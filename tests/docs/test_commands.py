"""Every command in the README, the docs and the help. tests/gpu/test_docs.py runs those that need a GPU."""

import functools
import json
import math
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import pages
import reader
import sampled

APP = harness.PREFIX / "tests/docs/app"
HAS_NVTX = (harness.PREFIX / "examples/event_loop").exists()
SIMULATION = harness.ROOT / "tests/formats/samples/histo"
INSTALLED = tempfile.TemporaryDirectory(prefix="memlens-docs-")
PERF_STAT = """ Performance counter stats for './app':

         1,000,000      L1-dcache-loads
            50,000      l2_rqsts.all_demand_data_rd

       0.500000000 seconds time elapsed
"""


def memlens(*words):
    subprocess.run([harness.MEMLENS, *words], check=True, capture_output=True)


def holding(text):
    return lambda path: path.write_text(text)


def gpu_run(path):
    """From records that an H100 left, with a kernel named as the pages have it."""
    with tempfile.TemporaryDirectory() as folder:
        memlens("import", "-o", path, sampled.unpack("memory-trace", Path(folder)))
    with sqlite3.connect(path) as run:
        run.execute("UPDATE items SET name = 'gemm' WHERE id = (SELECT min(id) FROM items WHERE kind = 'kernel')")


def favourite(path):
    settings = path.parent / ".config/memlens"
    settings.mkdir(parents=True)
    (settings / "favourites.json").write_text(json.dumps([{"title": path.name, "figure": {"subplots": [{"metric": "reads"}]}}]))


def simulation(path):
    path.mkdir()
    for file in SIMULATION.iterdir():
        (path / file.name.replace("histo.cu", "kernel.cu")).write_bytes(file.read_bytes().replace(b"histo.cu", b"kernel.cu"))


def sweep(path):
    path.mkdir()
    for machine in "haswell", "skylake":
        memlens("record", "-p", "cpu-sim", "-c", machine, "-o", path / f"{machine}.mlens", APP)


def framework(path):
    shutil.copy(harness.ROOT / "examples/audit/event_loop.c", path)
    subprocess.run(["cmake", "--install", harness.PREFIX, "--prefix", INSTALLED.name, "--component", "audit"], check=True,
                   capture_output=True)


@functools.cache
def has_counters():
    return subprocess.run([harness.MEMLENS, "doctor", "cpu-counters"], capture_output=True).returncode == 0


def python_with_pandas():
    """Debian's package serves Debian's Python, which may not be the first on PATH."""
    pythons = filter(shutil.which, [sys.executable, "/usr/bin/python3"])
    finds = "import importlib.util; exit(not importlib.util.find_spec('pandas'))"
    return next((python for python in pythons if subprocess.run([python, "-c", finds]).returncode == 0), None)


def ranks(path):
    for rank in range(2):
        memlens("record", "-p", "cpu-memory", "-o", path.with_name(f"run.{rank}.mlens"), APP)


def are_alike(shown, printed):
    """The same words, and numbers within a tenth. Small counts are the start-up's, and may differ by thousands."""

    def alike(a, b):
        if not re.fullmatch(r"[\d,.]+ [\d,.]+", f"{a} {b}"):
            return a == b
        return math.isclose(float(a.replace(",", "")), float(b.replace(",", "")), rel_tol=0.1, abs_tol=0 if "." in a else 3000)

    return len(shown.split()) == len(printed.split()) and all(map(alike, shown.split(), printed.split()))


class Commands(reader.Reader):
    pandas = python_with_pandas()
    props = {
        "app": lambda path: shutil.copy(APP, path),
        **{f"{name}.mlens": gpu_run for name in ("app", "run", "old", "new", "main", "pr")},
        "sim.mlens": lambda path: memlens("import", "-o", path, SIMULATION),
        "simulation": simulation,
        "sweep/*.mlens": lambda path: path.parent.exists() or sweep(path.parent),
        "run.*.mlens": lambda path: any(path.parent.glob(path.name)) or ranks(path),
        "traced.mlens": lambda path: memlens("record", "-p", "cpu-memory", "--trace", "-o", path, APP),
        "perf.txt": holding(PERF_STAT),
        "app.perf-rep": holding(PERF_STAT),
        "trace.csv": holding("address,op,size\n0x1000,R,8\n0x2000,W,8\n"),
        "my.cfg": holding(pages.first_block("sim-config.md", "ini")),
        "skylake.cfg": holding("#include haswell\n"),
        "figure.json": holding(pages.first_block("figures.md", "json")),
        "Memory at a glance": favourite,
        "framework.c": framework,
    }
    # The build under test is up to date, and is not to be touched while other tests use it.
    programs = {"make": f'{shutil.which("make")} -C "{harness.ROOT}" -o all -o product BUILD="{harness.PREFIX}" DIST="$HOME/dist"'}
    programs["python3"] = pandas or sys.executable
    environment = {
        "PKG_CONFIG_PATH": f"{INSTALLED.name}/lib/pkgconfig",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }

    @staticmethod
    def why_not(command):
        if reader.needs_gpu(command):
            return "needs a GPU, so `make test-gpu` runs it"
        if re.search(r"-p cpu-counters", command.code) and not has_counters():
            return "needs hardware counters"
        if re.search(r"--(by )?range|memlens-audit", command.code) and not HAS_NVTX:
            return "built without NVTX"
        if "import pandas" in command.code and not Commands.pandas:
            return "needs pandas"
        if command.words[0] in ("mpirun", "sqlite3", "man") and not shutil.which(command.words[0]):
            return f"needs {command.words[0]}"
        return None

    def compare(self, command, output):
        """The tutorial's numbers hold here too, but for what the compiler and the C library change."""
        super().compare(command, output)
        for shown in command.shown if command.page == "tutorial-cache" else []:
            self.assertTrue(any(are_alike(shown, line) for line in output.splitlines()), f"{shown}\n{output}")


Commands.add_tests(pages.sessions())

if __name__ == "__main__":
    harness.main()
