"""The records that each GPU profiler would leave of a made-up program, so that interpreters can be timed with no GPU.

For N launches the program has N / 100 kernels, N / 50 allocations, and an NVTX range around each launch, with 100 names.
The layouts are those of src/gpu/*records.h and src/nvtx/records.h.
"""

import random
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import ROOT

sys.path.append(str(ROOT / "tests" / "support"))
import made_up
from made_up import doubles, record

LAUNCHES_PER_KERNEL, LAUNCHES_PER_OBJECT, RANGE_NAMES, STREAMS = 100, 50, 100, 4
PERIOD_NS, DURATION_NS = 20_000, 15_000
OBJECT_BYTES, FIRST_ADDRESS, HEAT_SHIFT = 1 << 20, 0x7F00_0000_0000, 20
SLOTS, COUNTERS, PCS, INSTRUCTION_BYTES = 8, 4, 20, 16
SHAPE = (1024, 1, 1, 256, 1, 1)
BIRTH, CENSUS, USES, HEAT = 98, 99, 101, 104
NVTX_NAME, NVTX_PATH, NVTX_BEGIN, NVTX_END = 2, 5, 6, 7
SAMPLED = ["dram__bytes_read.sum", "dram__bytes_write.sum", "sm__inst_executed.sum", "sm__cycles_active.avg"]
COUNTED = ["gpu__time_duration.sum", *SAMPLED[:2], "lts__t_sectors_op_read.sum", "lts__t_sectors_op_write.sum"]
REASONS = ["long_scoreboard", "short_scoreboard", "wait", "selected", "barrier"]


class Program:
    def __init__(self, launches: int) -> None:
        self.launches = launches
        self.kernels = launches // LAUNCHES_PER_KERNEL
        self.objects = launches // LAUNCHES_PER_OBJECT
        self.chance = random.Random(1)

    def kernel_of(self, launch: int) -> int:
        return 1 + launch % self.kernels

    def symbol(self, kernel: int) -> str:
        return f"_ZN2at6native18elementwise_kernelILi{kernel}ELi4EEEviPKfPf"

    def amounts(self, count: int) -> list[int]:
        return [self.chance.getrandbits(20) for _ in range(count)]

    def origin(self, launch: int) -> tuple[int, ...]:
        return launch + 1, 1, 1 + launch % RANGE_NAMES, 1

    def launch_head(self, launch: int) -> bytes:
        start = launch * PERIOD_NS
        return struct.pack("<3Q14I", start, start + DURATION_NS, launch, *self.origin(launch), 0, 1,
                           self.kernel_of(launch), 0, *SHAPE)

    def preamble(self) -> Iterator[bytes]:
        yield record(made_up.DEVICE, "4IQ", 0, 9, 0, 132, 3 * 10**12, tail="GPU")
        for kernel in range(1, self.kernels + 1):
            yield made_up.kernel(kernel, self.symbol(kernel))

    def ranges(self) -> Iterator[bytes]:
        for name in range(1, RANGE_NAMES + 1):
            yield record(NVTX_NAME, "II", name, 0, tail=f"layer {name}") + record(NVTX_PATH, "III", name, 0, name)
        for launch in range(self.launches):
            start = launch * PERIOD_NS
            yield record(NVTX_BEGIN, "3Q5I2H", start, launch + 1, 0, 1, 0, 1 + launch % RANGE_NAMES, 0, 0, 0, 0, tail="")
            yield record(NVTX_END, "QQ", start + DURATION_NS, launch + 1)

    def code(self, kernel: int) -> bytes:
        """Loads and stores of 4 bytes: two in shared memory, and the rest in global."""
        slots = [struct.pack("<IH4BH", slot * INSTRUCTION_BYTES, 0, slot in (3, 4), 1 + slot % 2, 4, 32 * (slot > 0), 0)
                 for slot in range(SLOTS)]
        return record(made_up.CODE, "8I", kernel, kernel, 0, 32, 0, 0, SLOTS, 1,
                      tail=b"".join(slots) + self.symbol(kernel).encode() + b"\0")

    def memory(self) -> Iterator[bytes]:
        yield from map(self.code, range(1, self.kernels + 1))
        for number in range(1, self.objects + 1):
            yield record(BIRTH, "QQ4I", FIRST_ADDRESS + number * OBJECT_BYTES, OBJECT_BYTES, number, 0, 0, 0, tail="")
        for launch in range(self.launches):
            kernel, sectors = self.kernel_of(launch), 1 + self.chance.getrandbits(14)
            used = [1 + (2 * launch + direction) % self.objects for direction in range(2)]
            cells = [struct.pack("<QII", FIRST_ADDRESS + number * OBJECT_BYTES, HEAT_SHIFT, sectors) for number in used]
            yield record(HEAT, "IIQ", 1, 0, 0, tail=b"".join(cells))
            yield record(USES, "6I", used[0], kernel, 0, used[1], kernel, 1)
            counters = [sectors] * SLOTS + [4 * sectors] * SLOTS + [0] * (COUNTERS - 2) * SLOTS
            added = [sectors * (launch < self.objects)] * 3
            tail = struct.pack(f"<4Q4I3Q{len(counters)}Q", launch % STREAMS, 2 * sectors, sectors, sectors, kernel, 0,
                               len(added), 0, *added, *counters)
            yield record(made_up.MEMORY_LAUNCH, tail=self.launch_head(launch) + tail)
        for number in range(1, self.objects + 1):
            yield record(CENSUS, "II3Q", number, 1, *[OBJECT_BYTES >> number % 2] * 3)

    def timeline(self) -> Iterator[bytes]:
        """With a sample for each launch."""
        yield made_up.metrics(*SAMPLED)
        for launch in range(self.launches):
            start = launch * PERIOD_NS
            if launch % LAUNCHES_PER_OBJECT == 0:
                yield record(made_up.MEMORY, "3Q8I", start, FIRST_ADDRESS + launch * OBJECT_BYTES, OBJECT_BYTES,
                             *self.origin(launch), 0, 0, 0, 0)
            yield record(made_up.WORK, "3Q16I", start, start + DURATION_NS, 0,
                         *self.origin(launch), 0, 0, 1, launch % STREAMS, self.kernel_of(launch), 32, *SHAPE)
            yield record(made_up.SAMPLE, "QQII", start, start + PERIOD_NS, 0, 0, tail=doubles(self.amounts(len(SAMPLED))))

    def counters(self) -> Iterator[bytes]:
        yield made_up.metrics(*COUNTED)
        for launch in range(self.launches):
            yield record(made_up.LAUNCH, tail=self.launch_head(launch) + doubles(self.amounts(len(COUNTED))))

    def stalls(self) -> Iterator[bytes]:
        """Continuous sampling, with one PC's counts for each launch."""
        for number, reason in enumerate(REASONS):
            yield record(made_up.REASON, "II", 1, number, tail=f"smsp__pcsamp_warps_issue_stalled_{reason}")
        yield record(made_up.SETUP, "4I", 0, 1, 10, 0)
        for kernel in range(1, self.kernels + 1):
            yield record(made_up.FUNCTION, "QII", 1, kernel, 0, tail=self.symbol(kernel))
        for launch in range(self.launches):
            if launch % self.kernels == 0:
                yield record(made_up.BATCH, "3Q4I", 0, 0, 0, 1, 0, 0, 0)
            offset = launch // self.kernels % PCS * INSTRUCTION_BYTES
            yield record(made_up.PC, "7I", 1, self.kernel_of(launch), offset, 0, 1 + self.chance.getrandbits(6),
                         1 + launch % (len(REASONS) - 1), 1)


PROFILERS: dict[str, tuple[Callable[[Program], Iterator[bytes]], list[str]]] = {
    "gpu-memory": (Program.memory, []),
    "gpu-timeline": (Program.timeline, SAMPLED),
    "gpu-counters": (Program.counters, COUNTED),
    "gpu-stalls": (Program.stalls, []),
}


def write(folder: Path, profiler: str, launches: int) -> Path:
    """Makes `folder` what `record --keep-records` would leave."""
    program = Program(launches)
    records, metrics = PROFILERS[profiler]
    made_up.manifest(folder, profiler, **({"metrics": ",".join(metrics)} if metrics else {}))
    made_up.write(folder, "gpu", program.preamble(), records(program), [record(made_up.END)])
    made_up.write(folder, "nvtx", program.ranges())
    return folder
