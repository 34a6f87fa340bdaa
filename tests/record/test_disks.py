"""Full disks, limits on file size, and folders that cannot be written."""

import os
import resource
import shlex
import shutil
import subprocess
import unittest

import harness
import mishaps

NOBODY = 65534
WRITERS = (["import", mishaps.SAMPLE, "-o", "out/x.mlens"], ["merge", "a.mlens", "b.mlens", "-o", "out/x.mlens"],
           ["export", "a.mlens", "--format", "json", "-o", "out/x.json"], ["plot", "a.mlens", "-o", "out/x.png"])
CAN_MOUNT = subprocess.run("unshare -rm mount -t tmpfs none /mnt", shell=True, capture_output=True).returncode == 0


class Disks(mishaps.Case):
    def setUp(self):
        super().setUp()
        self.memlens("import", mishaps.SAMPLE, "-o", "a.mlens")
        shutil.copy(self.dir / "a.mlens", self.dir / "b.mlens")
        (self.dir / "out").mkdir()

    def on_small_disk(self, kib, *args):
        """Runs the command with a disk of its own at out/, and then copies what is on it to left/."""
        shutil.rmtree(self.dir / "left", ignore_errors=True)
        script = f'mount -t tmpfs -o size={kib}k none out && "$@"; status=$?; cp -a out left; exit $status'
        return subprocess.run(["unshare", "-rm", "sh", "-c", script, "-", harness.MEMLENS, *args], cwd=self.dir, capture_output=True,
                              text=True, timeout=120)

    def test_a_limit_on_file_size_is_named_and_spares_the_old_file(self):
        for command in WRITERS:
            output = self.dir / command[-1]
            output.write_text("old")
            force = ["-f"] if output.suffix == ".mlens" else []
            done = self.memlens(*command, *force, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
            self.assertRegex(done.stderr, f"{command[-1]}.*File too large")
            self.assertEqual((self.files("out"), output.read_text()), ([output.name], "old"))
            output.unlink()

    @unittest.skipUnless(CAN_MOUNT, "cannot mount a small disk")
    def test_a_full_disk_is_named_and_nothing_is_left(self):
        for command in WRITERS:
            done = self.on_small_disk(4, *command)
            self.assertEqual((done.returncode, self.files("left")), (1, []))
            self.assertRegex(done.stderr, f"{command[-1]}.*(No space left|disk is full)")

    @unittest.skipUnless(CAN_MOUNT, "cannot mount a small disk")
    def test_the_program_outlasts_a_full_disk_and_its_records_say_what_is_missing(self):
        fill = "/bin/echo before; cat /dev/zero > out/filler 2> /dev/null; /bin/echo after"
        for options in self.profilers():
            with self.subTest(options):
                done = self.on_small_disk(4096, "record", *options, "-o", "out/x.mlens", "sh", "-c", fill)
                self.assertEqual((done.returncode, done.stdout), (125, "before\nafter\n"))
                self.assertRegex(done.stderr, "(No space left|disk is full).*records are kept")
                advice = shlex.split(done.stderr.split("`")[1].replace("/out/", "/left/"))
                self.memlens(*advice[1:], "-f")
                self.assertFalse(self.report("x.mlens")["complete"])

    @unittest.skipUnless(CAN_MOUNT, "cannot mount a small disk")
    def test_a_disk_that_is_full_for_a_while(self):
        fill = "cat /dev/zero > out/filler 2> /dev/null; sleep 0.3; rm out/filler"
        for options in self.profilers():
            with self.subTest(options):
                done = self.on_small_disk(8192, "record", *options, "-o", "out/x.mlens", "sh", "-c", fill)
                self.assertEqual(done.returncode, 0, done.stderr)
                report = self.report("left/x.mlens")
                if "cpu-counters" in options:
                    self.assertEqual(report["gaps"], [])
                    self.assertIn(report["counters"]["page-faults:u"], range(100, 10000))
                elif report["complete"]:
                    self.assertEqual(sorted(row["name"] for row in report["processes"])[0], "cat")
                    self.assertEqual(len(report["processes"]), 4)

    def test_a_full_standard_output_is_a_failure(self):
        for command in (["report", "a.mlens"], ["export", "a.mlens", "--format", "json"], ["diff", "a.mlens", "b.mlens"]):
            with open("/dev/full", "w") as full:
                process = self.start(*command, stdout=full)
            self.assertIn(b"No space left", process.communicate(timeout=60)[1])
            self.assertNotEqual(process.returncode, 0)

    def test_closed_standard_streams_do_not_lead_into_the_files(self):
        def close_all():
            os.closerange(0, 3)

        self.memlens("import", mishaps.SAMPLE, "-o", "c.mlens", preexec_fn=close_all)
        self.assertEqual(self.report("c.mlens"), self.report("a.mlens"))
        for options in self.profilers():
            self.memlens("record", *options, "-fo", "c.mlens", "sh", "-c", "test ! -e /proc/$$/fd/1", preexec_fn=close_all)
            self.assertTrue(self.report("c.mlens")["complete"])

    def test_a_folder_that_can_only_be_read(self):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        stranger = {**user, "env": {**os.environ, "HOME": str(self.dir / "out")}}
        for folder in (self.dir / "out", self.dir):
            folder.chmod(0o555)
            self.addCleanup(folder.chmod, 0o755)
        if subprocess.run(["test", "-x", harness.MEMLENS], **user).returncode:
            self.skipTest("another user cannot reach the build")
        for command in WRITERS:
            self.assertRegex(self.memlens(*command, status=1, **stranger).stderr, f"{command[-1]}.*Permission denied")
        done = self.memlens("record", "-p", "cpu-memory", "echo", "ran", status=125, **stranger)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, "echo.mlens.*Permission denied.*-o")
        for command in (["report", "a.mlens", "--format", "html"], ["export", "a.mlens", "--format", "json"], ["diff", "a.mlens", "b.mlens"]):
            self.assertTrue(self.memlens(*command, **stranger).stdout)

        (self.dir / "out").chmod(0o777)
        self.memlens("record", "-p", "cpu-memory", "-o", "out/x.mlens", "sh", "-c", "umask 777; /bin/true; :", **{**stranger, "env": {"HOME": "/absent"}})
        self.assertTrue(self.report("out/x.mlens")["complete"])

    def test_records_that_the_program_deletes(self):
        done = self.memlens("record", "-p", "cpu-memory", "-o", "out/x.mlens", "sh", "-c", "mv out/* gone; echo ran", status=125)
        self.assertEqual(done.stdout, "ran\n")
        self.assertIn("was deleted while the program ran", done.stderr)

    def test_a_path_that_leaves_a_linked_folder(self):
        (self.dir / "out/inner").mkdir()
        (self.dir / "link").symlink_to("out/inner")
        self.memlens("record", "-p", "cpu-memory", "-o", "link/../a.mlens", "true")
        self.assertEqual(self.files("out"), ["a.mlens", "inner"])
        self.assertEqual(self.report("link/../a.mlens")["profiler"], "cpu-memory")


if __name__ == "__main__":
    harness.main()
