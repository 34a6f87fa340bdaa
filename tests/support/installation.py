"""What tests and benchmarks run: the memlens in the build tree or installation that MEMLENS_PREFIX names, and nvcc."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("MEMLENS_PREFIX", ROOT if (ROOT / "bin").is_dir() else ROOT / "build")).resolve()
MEMLENS = str(PREFIX / "bin" / "memlens")
NVCC = shutil.which("nvcc") or shutil.which("nvcc", path=f"{ROOT}/.deps/cuda/bin:/usr/local/cuda/bin")
# CUDA 13 refuses the headers of GCC 16.
HOST_COMPILER = next(filter(shutil.which, [os.environ.get("NVCC_CCBIN", ""), "g++-15", "g++-14", "g++-13", "g++-12"]), "g++")


def compile_cuda(source: Path, output: Path, *flags: str) -> str:
    """Returns the output's path."""
    subprocess.run([NVCC or "nvcc", "-ccbin", HOST_COMPILER, "-O2", "-o", output, source, *flags], check=True)
    return str(output)
