#!/usr/bin/env python3
"""What `make bench` runs. Words pick parts; docs/performance.md lists them."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import scale
from timing import NVCC, PROGRAMS, ROOT, scratch

BENCH = ROOT / "bench"
GPU_SCRIPTS = ["memory.py", "footprint.py", "trace.py", "sampling.py", "simulator.py"]


def script(name: str, *arguments: str) -> None:
    subprocess.run([sys.executable, BENCH / name, *arguments], check=True)


def program(name: str, *arguments: str | Path) -> bool:
    if not (PROGRAMS / name).exists():
        print(f"skipped, as {PROGRAMS / name} was not built")
        return False
    subprocess.run([PROGRAMS / name, *arguments], check=True)
    return True


def viewer() -> None:
    with scratch() as folder:
        if not program("series_speed", folder / "series.mlens"):
            return
        subprocess.run(["node", BENCH / "viewer" / "viewer_speed.mjs", folder / "series.mlens"], check=True)
    if importlib.util.find_spec("matplotlib"):
        script("viewer/matplotlib_peer.py")
    else:
        print("Matplotlib: skipped, as it is not installed")


def gpu() -> None:
    if not (Path("/dev/nvidiactl").exists() and NVCC):
        print("skipped, as it needs an NVIDIA GPU and nvcc")
        return
    for name in GPU_SCRIPTS:
        script(f"gpu/{name}")


PARTS: dict[str, Callable[[], object]] = {
    **{name: partial(script, "scale.py", name) for name in scale.PARTS},
    "viewer": viewer,
    "imports": partial(script, "imports.py"),
    "cpu-memory": partial(script, "cpu_memory.py"),
    "cpu-counters": partial(script, "cpu_counters.py"),
    "cpu-sim": partial(script, "cpu_sim.py", "speed"),
    "cpu-sim-accuracy": partial(script, "cpu_sim.py", "accuracy"),
    "auditor": partial(program, "audit_speed"),
    "gpu": gpu,
}


def main(words: list[str]) -> None:
    for word in words:
        if word not in PARTS:
            raise SystemExit(f"no part is called '{word}'; the parts are {', '.join(PARTS)}")
    for word in words or PARTS:
        print(f"\n== {word}", flush=True)
        PARTS[word]()


if __name__ == "__main__":
    main(sys.argv[1:])
