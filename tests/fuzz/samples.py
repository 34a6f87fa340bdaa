"""Usage: samples.py FOLDER. Makes a folder of whole, valid samples for each target of the harness."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import harness

sys.path.append(str(harness.ROOT / "tests/formats"))
import fuzz_inputs

TESTS = harness.PREFIX / "tests"
FIGURE = {"title": "t", "width": 400.0, "height": 300.0, "x": {"label": "x", "min": 0.0, "max": 3000.0, "log": False},
          "font": {"title": 12.0, "label": 10.0, "tick": 9.0}, "ticks": {"x": 1.0, "y": 1.0}, "colormap": "magma", "theme": "dark",
          "margins": {"left": 50.0, "right": 50.0, "top": 20.0, "bottom": 30.0, "spacing": 5.0}, "shared_scale": True, "grid": True}
AXIS = {"label": "y", "min": 0.5, "max": 9.0, "log": False}
SUBPLOT = {"run": 0, "height": 1.0, "derivative": 0, "units": "each", "bins": 9, "top": 5, "y": AXIS, "color": AXIS}
PLOTS = [
    *(("gpgpu-sim", {"type": kind, "metric": "shaderInsn"}) for kind in ("line", "heatmap", "stacked", "bar", "histogram")),
    ("gpgpu-sim", {"type": "scatter", "metric": "IPC", "against": "globalInsn", "x": AXIS}),
    ("gpgpu-sim", {"type": "source", "metric": "count", "per": "latency", "file": "histo.cu", "combine": "max"}),
    ("gpgpu-sim", {"type": "source", "metric": "CFLOG", "by": "assembly", "during": {"min": 0.0, "max": 900.0}}),
    ("timeline", {"type": "spans"}),
    ("timeline", {"type": "ranking", "by": "kernel", "metric": "launches"}),
]
BOOKMARKS = """START = "TRUE"\ntitle = "IPC"\ndescription = "a = b"\ndataChosenX = "globalCycle"\ndataChosenY = "globalInsn"
graphChosen = "Line"\ndydx = "1"\ndataChosenX = "globalInsn"\ndataChosenY = "dramUtil"\ngraphChosen = "Parallel Intensity Plot (Sum)"\n"""
GPU_CONFIG = """#include h100\n[gpu/l1_cache]\ncache_size = 128\nassociativity = 4\n[gpu/l2_cache]\ncache_size = 4096\nassociativity = 16
partitions = 2\nflush_each_launch = true\n[gpu/dram]\nfetch_bytes = 64\n"""


def memlens(*args, check=True):
    subprocess.run([harness.MEMLENS, *args], check=check, capture_output=True, env={"NVDISASM": "/absent"})


def add_saved_records(top):
    for archive in [*(harness.ROOT / "tests/cupti/records").iterdir(), harness.ROOT / "tests/memory/records.tar.xz"]:
        with tarfile.open(archive) as tar:
            for member in tar:
                folder, name = Path(member.name).parts[0], Path(member.name).name
                if name.endswith((".rec", ".json")):
                    folder = top / "records" / (archive.name.split(".")[0] if folder == "records" else folder)
                    folder.mkdir(exist_ok=True)
                    (folder / name).write_bytes(tar.extractfile(member).read())
    for name in ("timeline", "counters", "stalls-serialized", "memory-objects", "memory-trace"):
        memlens("import", "-o", top / "run" / name, top / "records" / name)


def add_recordings(top):
    """Programs with no C library where that will do, as they have a hundredth of the records."""
    small, annotated = [TESTS / "cpu/scalar"], [TESTS / "nvtx/annotated", "attributes"]
    recordings = {"cpu": ["-p", "cpu-memory", "--detail", "--reuse", "--trace", "--window", "10000", "--limit", "50000", *small],
                  "sim": ["-p", "cpu-sim", "--detailed", "50000", *small]}
    if annotated[0].exists():
        recordings["ranges"] = ["-p", "cpu-memory", "--detail", "--range", "load", *annotated]
        recordings["events"] = ["-p", "cpu-counters", "-e", "page-faults:u,task-clock:u", "--interval", "1", "--repeat", "2", *annotated]
    for name, options in recordings.items():
        memlens("record", "--keep-records", "-o", top / "run" / name, *options, check=name != "events")
        if (top / "run" / name).exists():
            (top / "run" / f"{name}.records").rename(top / "records" / name)


def add_requests(top):
    requests = [("gpgpu-sim", "compare", {"a": 0, "b": 0, "by": "line"}), ("gpgpu-sim", "browse", {"path": ""}),
                ("gpgpu-sim", "refresh", {"run": 0}), ("gpgpu-sim", "summary", {"run": 0})]
    for run, plot in PLOTS:
        figure = {**FIGURE, "subplots": [{**SUBPLOT, **plot}]}
        requests += [(run, "draw", {"figure": figure, "density": 1.0}), (run, "probe", {"figure": figure, "x": 200.0, "y": 150.0})]
        requests += [(run, "export", {"figure": figure, "format": kind}) for kind in ("svg", "csv")]
        if plot["type"] == "source":
            requests += [(run, "source", {"figure": figure}), (run, "save-favourite", {"title": "a", "description": "", "figure": figure})]
    for number, (run, call, request) in enumerate(requests):
        (top / "request" / str(number)).write_text(json.dumps({"run": str(top / "run" / run), "call": call, "request": request}))


def add_command_lines(top):
    log, cpu, sim = (top / "run" / name for name in ("gpgpu-sim", "cpu", "sim"))
    lines = [
        (["diff", cpu, sim], "--by function --top 3 --match * --fail-if reads>+5.5% --fail-if read_bytes<-1e3 --fail-if writes>=100"),
        (["report", cpu], "--by line --sort reads --top 10 -m writes --format text"),
        (["export", "-o", "out", sim], "--format memsys --level l2 --by level -m reads"),
        (["plot", "-o", "out.csv", log], "-m IPC --type line --derivative 1 --from 10 --to 2000 --width 400 --height 300 --units sum"),
        (["simulate", "-fo", "out.mlens", top / "trace/cpu.trace"], "--fast-forward 10 --warmup 100 --detailed 1000 --config skylake"),
    ]
    for number, (fixed, options) in enumerate(lines):
        (top / "options" / str(number)).write_text("\t".join(map(str, fixed)) + "\n" + options)


def make(top):
    for target in ("bookmarks", "config", "cubin", "import", "options", "records", "request", "run", "symbols", "trace"):
        (top / target).mkdir(parents=True)
    add_saved_records(top)
    add_recordings(top)
    for trace in (top / "run").glob("*.trace"):
        trace.rename(top / "trace" / trace.name)
    memlens("import", "-o", top / "run/gpgpu-sim", harness.ROOT / "tests/formats/samples/histo")
    memlens("merge", "-o", top / "run/merged", top / "run/timeline", shutil.copy(top / "run/timeline", top / "run/.rank"))
    for cubin in [*TESTS.glob("forms.*.cubin"), *TESTS.glob("cupti/inlined.*.cubin")]:
        shutil.copy(cubin, top / "cubin")
    shutil.copy(harness.PREFIX / "lib/memlens/memlens-translate", top / "symbols")
    shutil.copy(top / "records/sim/machine1.cfg", top / "config")
    (top / "config/gpu.cfg").write_text(GPU_CONFIG)
    (top / "bookmarks/bookmarks.txt").write_text(BOOKMARKS)
    fuzz_inputs.make(top / "import")
    add_requests(top)
    add_command_lines(top)


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())
