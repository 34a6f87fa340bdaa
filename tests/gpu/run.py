"""Runs the hardware tests, or those whose names contain one of the arguments.

gpu-memory's tests only count, so they run side by side. The others measure time or hardware counters, and run alone.
"""

import os
import re
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUPPORT = HERE.parent / "support"
TESTS_PER_PROCESS = 3


def cases(suite):
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def run(names):
    """Returns how many passed, failed and were skipped."""
    start = time.monotonic()
    done = subprocess.run([sys.executable, "-B", "-m", "unittest", *names], cwd=HERE, capture_output=True, text=True,
                          env={**os.environ, "PYTHONPATH": str(SUPPORT)})
    skipped = int((re.findall(r"skipped=(\d+)", done.stderr) or [0])[-1])
    failed = max(len(set(re.findall(r"^(?:FAIL|ERROR): (\w+)", done.stderr, re.M))), 1) if done.returncode else 0
    outcome = "FAILED" if failed else "skipped" if skipped == len(names) else "ok"
    print(f"{outcome}: {' '.join(names)} ({time.monotonic() - start:.0f} s)\n{done.stderr if failed else ''}".rstrip(), flush=True)
    return max(len(names) - failed - skipped, 0), failed, skipped


def main(wanted):
    sys.path.insert(0, str(SUPPORT))
    sys.dont_write_bytecode = True
    shared, alone = {}, {}
    for test in cases(unittest.defaultTestLoader.discover(HERE)):
        module = type(test).__module__
        shares = module.startswith("test_memory") and not getattr(test, "needs_the_whole_gpu", False)
        if not wanted or any(word in test.id() for word in wanted):
            (shared.setdefault(type(test), []) if shares else alone.setdefault(module, [])).append(test.id())
    batches = [names[i : i + TESTS_PER_PROCESS] for names in shared.values() for i in range(0, len(names), TESTS_PER_PROCESS)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(run, batches))
    results += map(run, alone.values())
    passed, failed, skipped = map(sum, zip((0, 0, 0), *results))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
