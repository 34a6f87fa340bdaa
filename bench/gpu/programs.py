"""The programs that the GPU benchmarks run."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests" / "support"))
import installation

MEMLENS = installation.MEMLENS


def build(source: str, folder: str | Path) -> str:
    """Compiles a file, named from the project's root, into the folder."""
    return installation.compile_cuda(installation.ROOT / source, Path(folder, Path(source).stem), "-arch=native")


def script(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(HERE / name), *arguments]
