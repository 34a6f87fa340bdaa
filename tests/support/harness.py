"""What every end-to-end test imports."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import installation

ROOT, PREFIX, MEMLENS = installation.ROOT, installation.PREFIX, Path(installation.MEMLENS)
SHARED = ROOT.parent / "shared"
SKIPPED = 77

needs_samples = unittest.skipUnless((SHARED / "samples").is_dir(), "the outside samples are absent")
slow = unittest.skipUnless(os.environ.get("MEMLENS_SLOW_TESTS"), "set MEMLENS_SLOW_TESTS=1")


class Case(unittest.TestCase):
    """Each test gets an empty folder, self.dir, in which memlens runs."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="memlens-test-")
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def memlens(self, *args, status=0, **options):
        """Runs the command and checks its exit status, unless that is None."""
        options = {"cwd": self.dir, "text": True, "timeout": 300, **options}
        done = subprocess.run([MEMLENS, *map(str, args)], capture_output=True, **options)
        if status is not None:
            self.assertEqual(done.returncode, status, done.stderr)
        return done

    def report(self, run, *args):
        return json.loads(self.memlens("report", run, "--format", "json", *args).stdout)


def main():
    """Like unittest.main, but tells ctest when every test was skipped."""
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) >= max(result.testsRun, 1) else 0)
