#!/usr/bin/env python3
"""Times the GPU profilers' interpreters, every verb and every viewer request at three sizes, to show how each grows."""

import argparse
import http.client
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streams
from timing import MEMLENS, MIB, PROGRAMS, Usage, measure, scratch

SIZES = [1_000, 100_000, 1_000_000]
RUN = "gpu-memory.mlens"
INSTRUCTIONS_PER_LAUNCH = 20  # what stands for the size where a part has no launches
Rows = Iterator[tuple[str, Usage]]


def interpret(folder: Path, profiler: str, size: int) -> Usage:
    records = streams.write(folder / "records", profiler, size)
    usage = measure([MEMLENS, "import", "-f", "-o", f"{profiler}.mlens", records], folder)
    shutil.rmtree(records)
    with closing(sqlite3.connect(folder / f"{profiler}.mlens")) as run:
        for (reason,) in run.execute("SELECT reason FROM gaps"):
            raise SystemExit(f"the made-up records of {profiler} were not read in full: {reason}")
    return usage


def ensure_run(folder: Path, profiler: str, size: int) -> None:
    if not (folder / f"{profiler}.mlens").exists():
        interpret(folder, profiler, size)


def commands(folder: Path, *lines: str) -> Rows:
    for line in lines:
        yield line, measure([MEMLENS, *(RUN if word == "RUN" else word for word in line.split())], folder)


def interpreters(folder: Path, size: int) -> Rows:
    for profiler in streams.PROFILERS:
        yield f"interpret {profiler}", interpret(folder, profiler, size)


def ranges(folder: Path, size: int) -> Rows:
    """A real program that enters `size` NVTX ranges."""
    program = PROGRAMS / "ranges"
    if not program.exists():
        print("ranges: skipped, as the build found no NVTX headers")
        return
    for options in ("cpu-memory", "cpu-sim", "cpu-counters -e page-faults"):
        command = [MEMLENS, "record", "-qf", "-o", "ranges.mlens", "-p", *options.split(), "--", program, str(size)]
        yield f"record -p {options}, ranges", measure(command, folder)


def traces(folder: Path, size: int) -> Rows:
    limit = str(size * INSTRUCTIONS_PER_LAUNCH)
    options = ["-qf", "-o", "cpu.mlens", "-p", "cpu-memory", "--trace", "--limit", limit, "--stop"]
    yield "record --trace", measure([MEMLENS, "record", *options, "--", PROGRAMS / "matmul"], folder)
    yield from commands(folder, "trace cpu.mlens", "simulate -f cpu.mlens")


def verbs(folder: Path, size: int) -> Rows:
    ensure_run(folder, "gpu-memory", size)
    yield from commands(
        folder, "report RUN", "report RUN --format json", "report RUN --format html", "report RUN --by object",
        "report RUN --by instruction", "report RUN --by launch", "report RUN --by launch --format csv",
        "report RUN --by launch --format json", "export RUN --metric read_bytes", "export RUN --metric touched_bytes",
        "export RUN --format perfetto", "export RUN --format memsys", "plot RUN -o figure.png", "plot RUN -o figure.pdf",
        "diff RUN RUN", "doctor")
    shutil.copy(folder / RUN, folder / "other.mlens")
    yield from commands(folder, "merge -f RUN other.mlens")
    for name in ("other.mlens", "merged.mlens"):
        (folder / name).unlink()


class Viewer:
    """`memlens view`, with a home of its own, so that the user's favourites and recent files stay as they are."""

    def __init__(self, folder: Path, run: str) -> None:
        home = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder / "config")}
        self.process = subprocess.Popen([MEMLENS, "view", "--no-browser", "--port", "0", "--allow", ".", run], cwd=folder,
                                        text=True, env=os.environ | home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.process.stdout
        self.url = urlsplit(self.process.stdout.readline().strip())
        self.reply = b""

    def call(self, name: str, **request: Any) -> Usage:
        """The peak is the server's so far."""
        start = time.perf_counter()
        connection = http.client.HTTPConnection(self.url.netloc)
        connection.request("POST", f"{self.url.path}api/{name}", json.dumps(request))
        response = connection.getresponse()
        self.reply = response.read()
        wall_s = time.perf_counter() - start
        connection.close()
        if response.status != http.HTTPStatus.OK:
            raise SystemExit(f"the viewer refused {name}: {self.reply.decode()}")
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        assert peak
        return Usage(wall_s, wall_s, int(peak[1]) * 1024)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.communicate()


def requests(viewer: Viewer, run: str, x_end: int, metric: str) -> Rows:
    """In the order of a user who opens a run, zooms, and goes through the other views."""
    yield "session", viewer.call("session")
    yield "contents", viewer.call("contents", run=0)
    contents = json.loads(viewer.reply)
    figure = {**contents["overview"], "width": 1600}
    yield "draw, first", viewer.call("draw", figure=figure, density=1)
    figure["x"] = {"min": x_end // 4, "max": x_end // 2}
    yield "draw, zoomed", viewer.call("draw", figure=figure, density=1)
    yield "probe", viewer.call("probe", figure=figure, x=800, y=100)
    yield "export", viewer.call("export", figure=figure, format="png")
    ranking = {"subplots": [{"type": "ranking", "by": "kernel", "metric": metric}]}
    yield "draw, ranking", viewer.call("draw", figure=ranking, density=1)
    yield "summary", viewer.call("summary", run=0)
    if contents["files"]:
        yield "source", viewer.call("source", figure={"subplots": [{"type": "source", "metric": metric}]})
    yield "compare", viewer.call("compare", a=0, b=0, by="kernel")
    yield "browse", viewer.call("browse", path="")
    yield "save-favourite", viewer.call("save-favourite", title="a", description="", figure=figure)
    yield "delete-favourite", viewer.call("delete-favourite", title="a")
    yield "refresh", viewer.call("refresh", run=0)
    yield "close", viewer.call("close", run=0)
    yield "open", viewer.call("open", path=run)


def viewer_requests(folder: Path, size: int) -> Rows:
    for profiler, x_end, metric in (("gpu-memory", size, "global.sectors"),
                                    ("gpu-timeline", size * streams.PERIOD_NS, "gpu_time_ns")):
        ensure_run(folder, profiler, size)
        viewer = Viewer(folder, f"{profiler}.mlens")
        try:
            for name, usage in requests(viewer, str(folder / f"{profiler}.mlens"), x_end, metric):
                yield f"view {profiler}: {name}", usage
        finally:
            viewer.stop()


PARTS: dict[str, Callable[[Path, int], Rows]] = {
    "interpreters": interpreters, "ranges": ranges, "traces": traces, "verbs": verbs, "requests": viewer_requests}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="launches and ranges, at least 100")
    parser.add_argument("--cpu", action="store_true", help="give commands' CPU time, for a busy machine, not wall time")
    arguments = parser.parse_args()

    table: dict[str, list[Usage]] = {}
    for size in arguments.sizes:
        with scratch() as folder:
            for part in arguments.parts or PARTS:
                for name, usage in PARTS[part](folder, size):
                    table.setdefault(name, []).append(usage)
    print(f"{'':48}" + "".join(f"{size:12,} s{'MiB':>6}" for size in arguments.sizes))
    for name, usages in table.items():
        cells = (f"{usage.cpu_s if arguments.cpu else usage.wall_s:14.3f}{usage.peak_bytes / MIB:6.0f}" for usage in usages)
        print(f"{name:48}{''.join(cells)}")


if __name__ == "__main__":
    main()
