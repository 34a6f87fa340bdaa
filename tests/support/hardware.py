"""Support for the tests that need a GPU. They compile their kernels with nvcc, for the GPU at hand."""

import functools
import importlib.util
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from installation import NVCC, ROOT, compile_cuda

_built = tempfile.TemporaryDirectory(prefix="memlens-cuda-")


@functools.cache
def capability():
    """The first GPU's compute capability, such as 90, or None."""
    if not shutil.which("nvidia-smi"):
        return None
    done = subprocess.run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], capture_output=True)
    return int(done.stdout.split()[0].replace(b".", b"")) if done.returncode == 0 else None


needs_gpu = unittest.skipUnless(capability() and NVCC, "needs an NVIDIA GPU and nvcc")


def needs_module(name):
    return unittest.skipUnless(importlib.util.find_spec(name), f"needs the Python package {name}")


def needs_program(name):
    return unittest.skipUnless(shutil.which(name), f"needs {name}")


@functools.cache
def build(source, *flags):
    """Compiles a file, named from the project's root, once for each set of flags. Returns the result's path."""
    output = Path(tempfile.mkdtemp(dir=_built.name)) / Path(source).stem
    if not any(flag.startswith(("-arch", "-gencode")) for flag in flags):
        flags = (f"-arch=sm_{capability()}", *flags)
    compile_cuda(ROOT / source, output, "-lineinfo", *flags)
    return output
