"""Signals at random moments. Whenever one comes, a file is whole or absent, and a run that lacks something says so."""

import contextlib
import os
import pty
import random
import shutil
import signal
import sqlite3
import subprocess
import time

import harness
import mishaps

SCRIPT = "for i in 1 2 3; do /bin/true; done; echo finished"


def kill_group(process, number):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


class Kills(mishaps.Case):
    def setUp(self):
        super().setUp()
        self.chance = random.Random(9)

    def seconds(self, *args):
        began = time.monotonic()
        self.memlens(*args)
        return time.monotonic() - began

    def assert_honest(self, run, output):
        report = self.report(run)
        self.assertTrue(output == b"finished\n" or not report["complete"], report)

    def test_a_recording_is_kept_or_can_be_rescued(self):
        for options in self.profilers():
            command = ["record", "-qf", *options, "-o", "a.mlens", "--", "sh", "-c", SCRIPT]
            duration = self.seconds(*command)
            for number in [signal.SIGTERM, signal.SIGKILL] * mishaps.ROUNDS:
                (self.dir / "a.mlens").unlink(missing_ok=True)
                shutil.rmtree(self.dir / "a.mlens.records", ignore_errors=True)
                process = self.start(*command)
                time.sleep(self.chance.uniform(0, duration))
                kill_group(process, number)
                output, _ = process.communicate(timeout=60)
                with self.subTest(options=options, signal=number, files=self.files()):
                    if not (self.dir / "a.mlens").exists():
                        self.memlens("import", "a.mlens.records", status=0 if output else None)
                    if (self.dir / "a.mlens").exists():
                        self.assert_honest("a.mlens", output)
            self.memlens(*command)
            self.assertEqual([name for name in self.files() if name != "a.mlens.trace"], ["a.mlens"])

    def test_a_killed_program_gives_an_incomplete_run(self):
        for options in self.profilers() * mishaps.ROUNDS:
            process = self.start("record", "-qf", *options, "-o", "a.mlens", "--", "sh", "-c", "echo $$; while :; do :; done")
            program = int(process.stdout.readline())
            time.sleep(self.chance.uniform(0, 0.1))
            os.kill(program, signal.SIGKILL)
            self.assertEqual(process.wait(60), 128 + signal.SIGKILL)
            self.assertIn("(Killed)", self.report("a.mlens")["gaps"][0]["reason"])

    @mishaps.needs_mock
    def test_a_killed_gpu_program_has_a_gap_unless_it_had_launched_all_or_nothing(self):
        for number in range(4 * mishaps.ROUNDS):
            folder = self.dir / f"records{number}"
            program = self.start_on_mock_gpu(folder, *["[step", "kernel", "]"] * 3000)
            while not list(folder.glob("gpu.*")) and program.poll() is None:
                time.sleep(0.001)
            time.sleep(self.chance.uniform(0, 0.01))
            program.kill()
            program.wait()
            self.memlens("import", "-fo", "a.mlens", folder)
            report = self.report("a.mlens")
            self.assertTrue(not report["complete"] or report["totals"].get("launches", 0) in (0, 3000), report)

    def test_an_output_is_whole_or_absent(self):
        (self.dir / mishaps.LOG).write_bytes(mishaps.log_samples(0, 2000, units=50))
        self.memlens("import", mishaps.LOG, "-o", "a.mlens")
        shutil.copy(self.dir / "a.mlens", self.dir / "b.mlens")
        before = self.files()
        for *command, name in (["import", "-f", mishaps.LOG, "out.mlens"], ["merge", "-f", "a.mlens", "b.mlens", "out.mlens"],
                               ["export", "a.mlens", "--format", "json", "out.json"], ["plot", "a.mlens", "out.png"]):
            output = self.dir / name
            duration, size = self.seconds(*command, "-o", name), output.stat().st_size
            for number in [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL] * mishaps.ROUNDS:
                output.unlink()
                process = self.start(*command, "-o", name, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
                time.sleep(self.chance.uniform(0, duration))
                process.send_signal(number)
                process.wait(60)
                with self.subTest(command=command, signal=number):
                    self.assertTrue(not output.exists() or output.stat().st_size == size)
                    if number == signal.SIGKILL:
                        self.memlens(*command, "-o", name)
                    self.assertEqual([file for file in self.files() if file != name], before)
                output.touch()
            output.unlink()

    def interrupt_an_update(self):
        """Leaves a.mlens half changed, with the journal that can undo it."""
        self.memlens("import", mishaps.SAMPLE, "-o", "whole.mlens")
        with contextlib.closing(sqlite3.connect(self.dir / "whole.mlens")) as update:
            update.execute("PRAGMA cache_size = 1")
            update.execute("DELETE FROM items")
            update.execute("UPDATE facts SET value = zeroblob(100000)")
            for suffix in ("", "-journal"):
                shutil.copy(self.dir / f"whole.mlens{suffix}", self.dir / f"a.mlens{suffix}")

    def test_an_interrupted_update_is_undone(self):
        self.interrupt_an_update()
        self.assertEqual(self.report("a.mlens"), self.report("whole.mlens"))
        self.assertEqual(self.files(), ["a.mlens", "whole.mlens"])

    def test_the_journal_of_a_replaced_run_is_not_applied_to_the_new_one(self):
        self.interrupt_an_update()
        self.memlens("record", "-qf", "-p", "cpu-memory", "-o", "a.mlens", "true")
        self.assertEqual(self.report("a.mlens")["profiler"], "cpu-memory")

    def test_a_journal_cannot_have_another_file_deleted(self):
        self.interrupt_an_update()
        other = self.dir / "other"
        other.write_text("kept")
        name, magic = bytes(other), (self.dir / "a.mlens-journal").read_bytes()[:8]
        with open(self.dir / "a.mlens-journal", "ab") as journal:
            journal.write(bytes(4) + name + len(name).to_bytes(4, "big") + sum(name).to_bytes(4, "big") + magic)
        self.assertIn("a.mlens-journal is no journal", self.memlens("report", "a.mlens", status=1).stderr)
        self.memlens("import", mishaps.SAMPLE, "-fo", "a.mlens")
        self.assertTrue(other.exists())

    def test_a_hangup_reaches_the_program_when_memlens_leads_the_session(self):
        outside, terminal = pty.openpty()

        def take_terminal():
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            os.close(os.open(os.ttyname(terminal), os.O_RDWR))

        process = self.start("record", "-q", "-p", "cpu-memory", "-o", "a.mlens", "sh", "-c", "echo up; read x",
                             stdin=subprocess.PIPE, preexec_fn=take_terminal)
        process.stdout.readline()
        os.close(terminal)
        os.close(outside)
        self.assertEqual(process.wait(60), 128 + signal.SIGHUP)


if __name__ == "__main__":
    harness.main()
