"""What `record` does around any profiler. cpu-memory stands in, as it runs everywhere."""

import os
import resource
import signal
import subprocess
import unittest

import hardware
import harness


class Record(harness.Case):
    def record(self, script, *options, **keywords):
        return self.memlens("record", "-p", "cpu-memory", *options, "--", "sh", "-c", script, **keywords)

    def start(self):
        """A recording whose program has started and waits for input, in a process group of its own."""
        process = subprocess.Popen([harness.MEMLENS, "record", "-p", "cpu-memory", "-o", "run.mlens", "--", "sh", "-c", "echo up; read x"],
                                   cwd=self.dir, text=True, start_new_session=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        self.enterContext(process)
        self.assertEqual(process.stdout.readline(), "up\n")
        return process

    def files(self):
        return sorted(path.name for path in self.dir.iterdir())

    def test_the_program_keeps_its_streams_environment_and_status(self):
        done = self.record('read x; echo "$x $SECRET"; echo trouble >&2; exit 3', "-o", "run.mlens", input="in\n", status=3,
                           env={**os.environ, "SECRET": "hunter2"})
        self.assertEqual(done.stdout, "in hunter2\n")
        self.assertTrue(done.stderr.startswith("trouble\n"))
        self.assertEqual(self.files(), ["run.mlens"])
        self.assertEqual(self.report("run.mlens")["facts"]["exit_status"], "3")
        self.assertNotIn(b"hunter2", (self.dir / "run.mlens").read_bytes())

    def test_a_run_is_never_replaced_unasked(self):
        self.record("true")
        self.record("true")
        self.assertEqual(self.files(), ["sh.1.mlens", "sh.mlens"])
        done = self.record("echo ran", "-o", "sh.mlens", status=125)
        self.assertEqual(done.stdout, "")
        self.assertIn("sh.mlens: already exists", done.stderr)
        self.record("exit 1", "-fo", "sh.mlens", status=1)
        self.assertEqual(self.report("sh.mlens")["facts"]["exit_status"], "1")

    def test_programs_that_cannot_start(self):
        (self.dir / "text").write_text("")
        self.assertIn("no-such-thing: no such program", self.memlens("record", "no-such-thing", status=127).stderr)
        self.assertIn("./text: not an executable file", self.memlens("record", "./text", status=126).stderr)
        self.assertIn("cannot create it", self.record("echo ran", "-o", "missing/run.mlens", status=125).stderr)
        self.assertEqual(self.files(), ["text"])

    def test_options_of_another_profiler_are_refused(self):
        self.assertIn("cpu-memory does not take --spaces", self.record("true", "--spaces", "global", status=2).stderr)

    @unittest.skipIf(hardware.capability(), "this machine has a GPU")
    def test_with_no_gpu(self):
        self.assertRegex(self.memlens("record", "-p", "gpu-memory", "true", status=125).stderr, "gpu-memory cannot run here: .*(GPU|driver|CUDA)")
        self.assertRegex(self.memlens("doctor", "gpu-memory", status=1).stdout, "^gpu-memory +no ")
        self.assertIn("recording with cpu-memory", self.memlens("record", "true").stderr)

    def test_a_crash(self):
        done = self.record("kill -SEGV $$", "-o", "run.mlens", status=128 + signal.SIGSEGV)
        self.assertIn("ended by a signal (Segmentation fault)", done.stderr)
        self.assertGreater(self.report("run.mlens")["totals"]["reads"], 0)

    def test_ctrl_c(self):
        process = self.start()
        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual(process.wait(60), 128 + signal.SIGINT)
        self.assertIn("ended by a signal (Interrupt)", process.stderr.read())
        self.assertFalse(self.report("run.mlens")["complete"])

    def test_records_outlive_a_killed_memlens(self):
        process = self.start()
        self.assertIn("another recording is under way", self.record("true", "-o", "run.mlens", status=125).stderr)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait(60)
        self.memlens("import", "-o", "rescued.mlens", "run.mlens.records")
        self.assertIn("cut short", self.report("rescued.mlens")["gaps"][0]["reason"])

    def test_no_room_for_the_run_file_keeps_the_records(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (64 << 10, 64 << 10))

        done = self.memlens("record", "-p", "cpu-counters", "-e", "task-clock", "-o", "run.mlens", "echo", "ran", preexec_fn=limit, status=125)
        if "cannot run here" in done.stderr:
            self.skipTest("perf events are not allowed")
        self.assertEqual(done.stdout, "ran\n")
        self.assertIn("The raw records are kept", done.stderr)
        self.assertEqual(self.files(), ["run.mlens.records"])
        self.memlens("import", "-o", "run.mlens", "run.mlens.records")
        self.assertTrue(self.report("run.mlens")["complete"])


if __name__ == "__main__":
    harness.main()
