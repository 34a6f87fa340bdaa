"""The tarball, unpacked somewhere new by someone who is not root."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness

NOBODY = 65534
IS_SANITIZED = "libasan" in subprocess.run(["ldd", harness.MEMLENS], capture_output=True, text=True).stdout


@unittest.skipIf(IS_SANITIZED, "a sanitized build is not packed")
@unittest.skipUnless(shutil.which("patchelf") and shutil.which("dpkg-query"), "packing needs patchelf and Debian")
class Tarball(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="memlens-test-")))
        subprocess.run([harness.ROOT / "scripts/dist", harness.PREFIX, folder], check=True, capture_output=True)
        cls.top, cls.home = folder / "opt", folder / "home"
        for path, mode in (folder, 0o755), (cls.top, 0o777), (cls.home, 0o777):
            path.mkdir(exist_ok=True)
            path.chmod(mode)
        subprocess.run(["tar", "-xf", *folder.glob("*.tar.gz"), "--strip-components=1", "-C", cls.top], check=True)

    def shell(self, line):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        done = subprocess.run(["bash", "-ec", line], cwd=self.home, capture_output=True, text=True,
                              env={"HOME": self.home, "PATH": f"{self.top}/bin:/usr/bin:/bin", "TOP": self.top}, **user)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_it_records_reports_and_draws(self):
        for profiler in "cpu-memory", "cpu-sim":
            self.assertIn("working_set_bytes", self.shell(f"memlens record -p {profiler} -f -o a.mlens true; memlens report a.mlens"))
        self.shell("memlens plot a.mlens -o a.png")
        self.assertEqual((self.home / "a.png").read_bytes()[1:4], b"PNG")

    def test_only_the_c_and_cxx_runtimes_come_from_the_machine(self):
        found = re.findall(r"(\S+)\.so\S* => (\S+)", self.shell("ldd $TOP/bin/memlens $TOP/lib/memlens/*.so"))
        outside = {name for name, path in found if not path.startswith(str(self.top))}
        self.assertLessEqual(outside, {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"})

    def test_make_says_what_to_do_and_shows_the_demo(self):
        self.assertIn("bin on PATH", self.shell("make -C $TOP"))
        self.assertRegex(self.shell("make -C $TOP demo"), r"(traverse\.c|transpose\.cu):\d+")

    def test_bash_completes(self):
        script = "source $TOP/share/bash-completion/completions/memlens; COMP_WORDS=(memlens rec) COMP_CWORD=1"
        self.assertEqual(self.shell(script + "; _memlens memlens; echo $COMPREPLY"), "record\n")

    @unittest.skipUnless(shutil.which("manpath"), "man is not installed")
    def test_man_finds_the_page_by_the_path(self):
        self.assertIn(f"{self.top}/share/man", self.shell("manpath").strip().split(":"))
        self.assertTrue((self.top / "share/man/man1/memlens.1").read_text().startswith(".TH MEMLENS 1"))

    def test_the_docs_can_be_found_and_followed(self):
        readme = re.search(r"start at (\S+)", self.shell("memlens help"))[1]
        self.assertEqual(Path(readme).resolve(), (self.top / "README.md").resolve())
        for home in self.top, Path(readme).parent:
            self.assertTrue((home / "docs/tutorial-cache.md").exists() and (home / "examples/cpu/join.c").exists(), home)

    def test_the_gpu_tests_find_the_docs(self):
        listing = "import pages; print(len(pages.PAGES))"
        count = self.shell(f"cd $TOP/tests/support; MEMLENS_PREFIX=$TOP python3 -B -c '{listing}'")
        self.assertEqual(int(count), 1 + len(list(harness.ROOT.glob("docs/*.md"))))


if __name__ == "__main__":
    harness.main()
