"""Writes the folders that `record` leaves, for `import` to read. The layouts are those of src/gpu/records.h."""

import json
import struct

DEVICE, KERNEL, END = 2, 3, 4
WORK, MEMORY, METRIC, SAMPLE, LAUNCH, UNMEASURED, SETUP, REASON, BATCH, PC, FUNCTION, CUBIN = range(16, 28)
CODE, MEMORY_LAUNCH, CODE_ADDRESS = 65, 67, 90


def manifest(folder, profiler, options=None, **facts):
    folder.mkdir()
    text = json.dumps({"layout": 1, "profiler": profiler, "options": options or {}, "facts": {"exit_status": "0", **facts}})
    (folder / "manifest.json").write_text(text)
    return folder


def record(kind, layout="", *fields, tail=b""):
    payload = struct.pack("<" + layout, *fields) + (tail.encode() + b"\0" if isinstance(tail, str) else tail)
    return struct.pack("<II", kind, len(payload)) + payload + bytes(-len(payload) % 8)


def write(folder, name, *groups, pid=1):
    """A stream of the records of each group in turn."""
    with open(folder / f"{name}.{pid}.0.rec", "wb") as out:
        out.write(b"mlensrec" + struct.pack("<II", pid, 0))
        for records in groups:
            out.writelines(records)


def stream(folder, *records, pid=1):
    write(folder, "gpu", records, [record(END)], pid=pid)


def kernel(number, name):
    return record(KERNEL, "II", number, 0, tail=name)


def metrics(*names):
    return b"".join(record(METRIC, "III", 0, column, 1, tail=f"{name}\0\0") for column, name in enumerate(names))


def doubles(values):
    return struct.pack(f"<{len(values)}d", *values)
