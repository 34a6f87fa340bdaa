"""The manual's commands that need a GPU, with the others of their blocks. tests/docs runs the rest."""

import importlib.util
import re
import shutil
import sys
import threading

import hardware
import harness
import pages
import reader
from installation import HOST_COMPILER, NVCC

_compiler = threading.Lock()


def app(path):
    with _compiler:
        shutil.copy(hardware.build("tests/gpu/programs/docs_app.cu"), path)


@hardware.needs_gpu
class Commands(reader.Reader):
    props = {
        **dict.fromkeys(["app", "program"], app),
        "train.py": lambda path: shutil.copy(harness.ROOT / "tests/gpu/programs/annotated_step.py", path),
    }
    programs = {"nvcc": f'"{NVCC}" -ccbin "{HOST_COMPILER}"', "torchrun": f'"{sys.executable}" -m torch.distributed.run'}

    @staticmethod
    def why_not(command):
        if re.match(r"(make|mpirun) ", command.code):
            return "tests/docs runs it"
        if (re.search(r"train\.py", command.code) or "pytorch" in command.page) and not importlib.util.find_spec("torch"):
            return "needs the Python package torch"
        return None


Commands.add_tests(commands for commands in pages.sessions() if any(map(reader.needs_gpu, commands)))

if __name__ == "__main__":
    harness.main()
