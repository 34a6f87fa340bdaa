#!/usr/bin/env python3
"""Times `memlens import` on made-up files of each text format, and `memlens merge` on 1000 ranks.

Usage: bench/imports.py [CASE...]. MEMLENS_PREFIX names the build tree; by default it is build/.
"""

import gzip
import random
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from timing import MEMLENS, MIB, measure, scratch

TEXT_BYTES = 100_000_000
LOG_BYTES = 500_000_000
REPEATS = 3
RANKS, LAUNCHES, KERNELS = 1000, 1000, 50

rng = random.Random(1)


def fastest(folder: Path, *command: str | Path) -> tuple[float, str]:
    """The wall seconds of the fastest of a few runs, and all its figures as text."""
    usage = min((measure(command, folder) for _ in range(REPEATS)), key=lambda run: run.wall_s)
    return usage.wall_s, f"({usage.wall_s:.2f} s, CPU {usage.cpu_s:.2f} s, {usage.peak_bytes / MIB:.0f} MiB)"


def gpgpu_sim_samples() -> Iterator[str]:
    """Samples of 4.x for a GPU with 46 cores and 16 channels of 16 banks."""
    cores, channels, banks = range(46), range(16), range(16)
    spaces = "global_acc_r global_acc_w local_acc_r local_acc_w const_acc_r texture_acc_r".split()
    accesses = [[[0] * len(spaces) for _ in banks] for _ in channels]
    instructions = [0] * len(cores)
    for cycle in range(500, 10**12, 500):
        lines = [
            f"CFLog{core:02}: " + "".join(f"{n} {32 * rng.randrange(99)} " for n in rng.sample(range(1, 400), 6))
            for core in cores
        ]
        for channel in channels:
            lines += [
                f"dram{tag}: {channel} {rng.randrange(100)}"
                for tag in "ncmd nop nact npre nreq avemrqs util eff".split()
            ]
            for bank, counts in enumerate(accesses[channel]):
                counts[0] += rng.randrange(20)
                counts[1] += rng.randrange(5)
                lines += [f"dram{space}: {channel} {bank} {count}" for space, count in zip(spaces, counts)]
        instructions = [count + 32 * rng.randrange(500) for count in instructions]
        lines += [
            "shaderinsncount:  " + " ".join(map(str, instructions)),
            f"averagemflatency: {rng.randrange(200, 900)}",
        ]
        lines += [f"globalcyclecount: {cycle}", f"globalinsncount: {sum(instructions)}", "globaltotinsncount: 0"]
        yield "\n".join([*lines, "STmemlatdist:" + " 0" * 27, ""])


def perf_lines(form: str) -> Iterator[str]:
    events = ["cycles", "instructions", "L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses"]
    for interval in range(1, 10**9):
        yield "".join(
            form.format(time=interval / 10, cpu=cpu, count=rng.randrange(10**9), event=event, rate=rng.random())
            for event in events
            for cpu in range(64)
        )


NCU_HEAD = '"ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream","Block Size","Grid Size","Device","CC",'


def ncu_launch(number: int) -> str:
    return f'"{number}","9741","gemm","127.0.0.1","volta_sgemm_32x128_nn_{number % 50}","1","7","(256, 1, 1)","(2, 25, 1)","0","7.5",'


def ncu_details() -> Iterator[str]:
    yield NCU_HEAD + '"Section Name","Metric Name","Metric Unit","Metric Value"\n'
    for number in range(10**9):
        head = ncu_launch(number)
        yield "".join(
            f'{head}"Memory Workload Analysis","Metric number {i}","Kbyte","{rng.random() * 9999:,.2f}"\n'
            for i in range(60)
        )


def ncu_raw() -> Iterator[str]:
    names = [f"device__attribute_{i}" for i in range(150)] + [f"lts__t_counter_{i}.sum" for i in range(350)]
    yield (
        NCU_HEAD
        + ",".join(f'"{name}"' for name in names)
        + "\n"
        + '"",' * 11
        + ",".join('"sector"' for _ in names)
        + "\n"
    )
    for number in range(10**9):
        yield ncu_launch(number) + '"1024",' * 150 + ",".join(f'"{rng.randrange(10**7):,}"' for _ in range(350)) + "\n"


def ncu_text() -> Iterator[str]:
    rule = f"    {'-' * 32} {'-' * 11} {'-' * 12}\n"
    for number in range(10**9):
        rows = "".join(f"    {f'Metric number {i}':32} {'Kbyte':>11} {rng.random() * 9999:12,.2f}\n" for i in range(60))
        yield f"  kernel_{number % 50} (2, 25, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 7.5\n    Section: Memory\n{rule}{rows}{rule}\n"


def windows() -> Iterator[str]:
    yield "window_number,thread_id,read_count,write_count,total_refs,wss_exact,wss_approx,timestamp\r\n"
    for number in range(10**9):
        reads = rng.randrange(2000)
        yield f"{number},{106012 + number % 4},{reads},{2000 - reads},2000,{rng.randrange(800)},{rng.random() * 800},{13405630806889529 + 400 * number}\r\n"


def windows_json() -> Iterator[str]:
    yield '{\n  "metadata": {"profiler": "dynamorio", "cache_line_size": 64},\n  "samples": [\n'
    rows = windows()
    names = next(rows).strip().split(",")
    for number, row in enumerate(rows):
        members = ",\n".join(f'      "{name}": {value}' for name, value in zip(names, row.strip().split(",")))
        yield f"{',' if number else ''}\n    {{\n{members}\n    }}"


def memsys_launches() -> Iterator[str]:
    yield "Kernel,execution time," + ",".join(f"l2 sectors {i}" for i in range(42)) + "\r\n"
    for number in range(10**9):
        yield f"kernel_{number % 50}," + ",".join(f"{rng.randrange(10**7)}.0" for _ in range(43)) + "\r\n"


def bare_addresses() -> Iterator[str]:
    for number in range(10**9):
        yield f"{13405630806889529 + number} {0x7F0000000000 + number * 8 % 2**26:#x} {'R' if number % 3 else 'W'} 8\n"


def addresses() -> Iterator[str]:
    """A sweep through 64 MB, with every fourth access a random one."""
    yield "timestamp,thread_id,address,mem_op,hit_miss\r\n"
    for number in range(10**9):
        offset = number * 8 % 2**26 if number % 4 else rng.randrange(2**26)
        yield f"{13405630806889529 + number},106012,{0x7F0000000000 + offset:#x},{'READ' if number % 3 else 'WRITE'},MISS\r\n"


TEXTS: dict[str, Callable[[], Iterator[str]]] = {
    "perf-text": lambda: perf_lines(
        "{time:16.9f} CPU{cpu:<4} {count:22,}      {event:32} # {rate:8.3f} M/sec   (66.67%)\n"
    ),
    "perf-csv": lambda: perf_lines("{time:16.9f},CPU{cpu},{count},,{event},101082708,66.67,{rate:.3f},M/sec\n"),
    "perf-json": lambda: perf_lines(
        '{{"interval" : {time:.9f}, "cpu" : "{cpu}", "counter-value" : "{count}.000000", "unit" : "", "event" : "{event}", '
        '"event-runtime" : 101082708, "pcnt-running" : 66.67, "metric-value" : {rate:.6f}, "metric-unit" : "M/sec"}}\n'
    ),
    "ncu-details": ncu_details,
    "ncu-raw": ncu_raw,
    "ncu-text": ncu_text,
    "windows-csv": windows,
    "windows-json": windows_json,
    "memsys-ncu": memsys_launches,
    "address-csv": addresses,
    "address-rows": bare_addresses,
}
ENDINGS = {"windows-json": b"]}"}


def write(path: Path, pieces: Iterator[str], size: int, pack: Callable[[bytes], bytes] = bytes) -> int:
    written = 0
    with open(path, "wb") as out:
        while written < size:
            piece = next(pieces).encode()
            out.write(pack(piece))
            written += len(piece)
        out.write(ENDINGS.get(path.name, b""))
    return written


def time_text(folder: Path, name: str) -> None:
    size = write(folder / name, TEXTS[name](), TEXT_BYTES)
    wall, figures = fastest(folder, MEMLENS, "import", "-f", "-o", folder / "run.mlens", folder / name)
    print(f"{name:12} {size / 1e6 / wall:4.0f} MB/s  {figures}")


def time_log(folder: Path) -> None:
    write(folder / "log.gz", gpgpu_sim_samples(), LOG_BYTES, lambda sample: gzip.compress(sample, 6))
    for title, command in (
        ("gzip -dc", ["gzip", "-dc"]),
        ("gpgpu-sim", [MEMLENS, "import", "-f", "-o", folder / "run.mlens"]),
    ):
        wall, figures = fastest(folder, *command, folder / "log.gz")
        print(f"{title:12} {LOG_BYTES / 1e6 / wall:4.0f} MB/s  {figures}")


def time_merge(folder: Path) -> None:
    """Each rank has launches with four values each, and three series."""
    metrics = ["gpu__time_duration.sum", "dram__bytes_read.sum", "dram__bytes_write.sum"]
    rows = (
        f"{n},1,kernel {n % KERNELS}," + ",".join(str(rng.randrange(10**7)) for _ in metrics) for n in range(LAUNCHES)
    )
    (folder / "launches.csv").write_text(
        "\n".join([",".join(["ID", "Process ID", "Kernel Name", *metrics]), *rows, ""])
    )
    subprocess.run([MEMLENS, "import", "-o", folder / "one", folder / "launches.csv"], capture_output=True, check=True)
    paths = [folder / f"run.{rank}.mlens" for rank in range(RANKS)]
    for rank, path in enumerate(paths):
        with closing(sqlite3.connect(shutil.copy(folder / "one", path))) as db, db:
            db.executescript("PRAGMA synchronous = OFF; UPDATE tracks SET axis = 'ns'; UPDATE series SET axis = 'ns'")
            db.executemany("INSERT INTO facts VALUES (?, ?)", [("rank", rank), ("start_unix_ns", 10**18 + rank)])
    _, figures = fastest(folder, MEMLENS, "merge", "-f", "-o", folder / "job.mlens", *paths)
    print(f"{'merge':12} {RANKS} ranks of {LAUNCHES} launches  {figures}")


def main() -> None:
    for case in sys.argv[1:] or ["gpgpu-sim", *TEXTS, "merge"]:
        with scratch() as folder:
            if case in TEXTS:
                time_text(folder, case)
            else:
                {"gpgpu-sim": time_log, "merge": time_merge}[case](folder)


if __name__ == "__main__":
    main()
