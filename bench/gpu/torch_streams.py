"""Usage: torch_streams.py STREAMS. Multiplies matrices on that many streams at once, and prints as footprint.cu does."""

import re
import sys
from pathlib import Path

import torch


def main(count: int) -> None:
    streams = [torch.cuda.Stream() for _ in range(count)]
    matrix = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    torch.cuda.synchronize()
    for stream in streams * 20:
        with torch.cuda.stream(stream):
            (matrix @ matrix).relu_()
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    anonymous_kib = int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(torch.cuda.memory_reserved() >> 20, (total - free) >> 20, anonymous_kib >> 10)


if __name__ == "__main__":
    main(int(sys.argv[1]))
