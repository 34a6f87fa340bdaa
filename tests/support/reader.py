"""Types the manual's commands into a shell, as a reader would, and makes a test of each.

A reader comes with files of their own, such as ./app or old.mlens. `props` maps each such name to a function that makes
it, which is called when a command first names it without making it.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import harness

TIMEOUT_S = 300
GPU_PAGE = re.compile(r"gpu-|tutorial-(coalescing|pytorch)")
GPU_COMMAND = re.compile(r"-p (gpu-|nvbit|ncu)|\bnvcc\b|train\.py|papi_sampling_cuda|doctor (--verify|gpu-)")
UNTIL_STOPPED = re.compile(r"memlens (view|import .*--follow)")
HOLDS_THE_COUNTERS = re.compile(r"-p (gpu-(stalls|timeline|counters)|ncu)|papi_sampling_cuda|\bncu ")
FOR_THE_CHECKOUT = re.compile(
    r"(\w+=\S+ )*(make (?!demo|install|dist|help)|cmake |ctest |(node |python3 |build/)?(bench|scripts|tests|\.ci)/)"
)
NOWHERE = {r"(srun|sbatch) ": "needs a Slurm cluster", r"ssh ": "needs another machine", r"sudo ": "would change this machine"}

_counters = threading.Lock()


def needs_gpu(command):
    return bool(GPU_PAGE.match(command.page) or GPU_COMMAND.search(command.code))


def outputs(command):
    named = re.findall(r"(?:-o|--output|>) (\S+)", command.code)
    return named or [f"{program}.mlens" for program in re.findall(r"memlens record .*?-- (?:\./)?(\S+)", command.code)]


def words_of(text):
    """What stays the same from one machine to the next: no numbers, units or paths."""
    return {word for word in text.split() if re.fullmatch(r"[a-z_.]{3,}", word) and word != "..."}


class Folder:
    """One session's folder, which is also its home."""

    def __init__(self, path, reader):
        self.path, self.reader, self.never_made = path, reader, {}
        (path / "examples").symlink_to(harness.ROOT / "examples")
        (path / ".bin").mkdir()
        for name, line in {"python": f'"{sys.executable}"', "python3": f'"{sys.executable}"', **reader.programs}.items():
            (path / ".bin" / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
            (path / ".bin" / name).chmod(0o755)
        kept = {key: value for key, value in os.environ.items() if not re.match(r"XDG_|(WAYLAND_)?DISPLAY|COLUMNS|MAKE", key)}
        search = f"{path}/.bin:{harness.MEMLENS.parent}:{os.environ['PATH']}"
        user_packages = os.environ.get("PYTHONUSERBASE", os.path.expanduser("~/.local"))
        self.environment = {**kept, "HOME": str(path), "PYTHONUSERBASE": user_packages, "PATH": search, **reader.environment}

    def provide(self, command):
        for name, make in self.reader.props.items():
            named = re.search(rf"(^|[ '\"=]|\./){re.escape(name)}($|[ '\"/])", command.code)
            if named and name not in outputs(command) and not (self.path / name).exists():
                make(self.path / name)

    def why_not(self, command):
        reasons = [why for pattern, why in NOWHERE.items() if re.match(pattern, command.code)]
        if FOR_THE_CHECKOUT.match(command.code):
            reasons.append("builds, tests or times the project")
        reasons += filter(None, [self.reader.why_not(command), *map(self.never_made.get, command.words)])
        return reasons[0] if reasons else None

    def stop_once_started(self, process, log):
        """The viewer has started once it prints its address, and an import once its run exists."""
        deadline = time.monotonic() + TIMEOUT_S
        made = re.findall(r"-o (\S+)", process.args[-1])
        while process.poll() is None and time.monotonic() < deadline:
            if "Ctrl-C stops" in log.read_text() or any((self.path / name).exists() for name in made):
                os.killpg(process.pid, signal.SIGINT)
                return
            time.sleep(0.05)

    def execute(self, command):
        log, stays = self.path / ".log", UNTIL_STOPPED.match(command.code)
        with log.open("w") as out, _counters if HOLDS_THE_COUNTERS.search(command.code) else nullcontext():
            process = subprocess.Popen(["bash", "-ec", ("exec " if stays else "") + command.text], cwd=self.path,
                                       env=self.environment, stdin=subprocess.DEVNULL, stdout=out, stderr=out,
                                       start_new_session=True)
            if stays:
                self.stop_once_started(process, log)
            try:
                process.wait(TIMEOUT_S)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            return process.wait(), log.read_text(errors="replace")

    def run(self, command):
        """The exit status and the output, or None and the reason for skipping."""
        if reason := self.why_not(command):
            self.never_made.update({name: reason for name in outputs(command) if "%" not in name})
            return None, reason
        self.provide(command)
        return self.execute(command)


class Reader(unittest.TestCase):
    """A subclass says what this machine has, and `add_tests` gives it a test for each command."""

    props = {}
    programs = {}  # stand-ins on PATH, as a command line by name
    environment = {}

    @staticmethod
    def why_not(command):
        return None

    def __init__(self, name="runTest"):
        super().__init__(name)
        self.chosen.add(name)

    @classmethod
    def run_session(cls, commands):
        with tempfile.TemporaryDirectory(prefix="memlens-docs-") as path:
            folder = Folder(Path(path), cls)
            return {command: folder.run(command) for command in commands}

    @classmethod
    def setUpClass(cls):
        """Sessions run side by side, and only those that hold a chosen test."""
        pool, started = ThreadPoolExecutor(os.cpu_count()), {}
        cls.addClassCleanup(pool.shutdown)
        for name, commands in cls.session_of.items():
            if name in cls.chosen and commands[0] not in started:
                started[commands[0]] = pool.submit(cls.run_session, commands)
        cls.started = started

    def check(self, commands, command):
        status, output = self.started[commands[0]].result()[command]
        if status is None:
            self.skipTest(output)
        self.assertEqual(status, 0, f"{command.text}\n{output[-3000:]}")
        self.compare(command, output)

    def compare(self, command, output):
        missing = words_of("\n".join(command.shown)) - words_of(output)
        self.assertFalse(missing, f"the page shows words that are not in the output of {command.text}\n{output[-3000:]}")

    @classmethod
    def add_tests(cls, sessions):
        cls.session_of, cls.chosen = {}, set()
        for commands in sessions:
            for command in commands:
                name = f"test_{command.page.replace('-', '_')}_line_{command.line:03}"
                cls.session_of[name] = commands
                setattr(cls, name, lambda self, commands=commands, command=command: self.check(commands, command))
