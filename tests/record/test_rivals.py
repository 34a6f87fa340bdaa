"""Recordings that want the same name, at once or one after the other."""

import fcntl
import subprocess

import harness
import mishaps

RECORD = ["record", "-q", "-p", "cpu-memory"]


class Rivals(mishaps.Case):
    def test_each_of_many_finds_a_name(self):
        for process in [self.start(*RECORD, "echo", number) for number in range(8)]:
            self.assertEqual(process.wait(120), 0, process.stderr.read())
        commands = sorted(self.report(name)["facts"]["command"] for name in self.files())
        self.assertEqual(commands, [f"echo {number}" for number in range(8)])

    def test_one_of_many_gets_the_name_that_all_ask_for(self):
        processes = [self.start(*RECORD, "-o", "a.mlens", "echo", number) for number in range(8)]
        outputs = [process.communicate(timeout=120)[0] for process in processes]
        (winner,) = [number for number, process in enumerate(processes) if process.returncode == 0]
        self.assertEqual((b"".join(outputs), self.files()), (b"%d\n" % winner, ["a.mlens"]))
        self.assertEqual(self.report("a.mlens")["facts"]["command"], f"echo {winner}")

    def test_force_drops_old_records_but_not_those_being_written(self):
        process = self.start(*RECORD, "--keep-records", "-o", "a.mlens", "sh", "-c", "echo up; read x; :", stdin=subprocess.PIPE)
        process.stdout.readline()
        self.assertIn("under way", self.memlens(*RECORD, "-fo", "a.mlens", "true", status=125).stderr)
        process.communicate(timeout=60)
        self.assertTrue(self.report("a.mlens")["complete"])
        (self.dir / "a.mlens").unlink()
        self.assertIn("an earlier recording left records", self.memlens(*RECORD, "-o", "a.mlens", "true", status=125).stderr)
        self.memlens(*RECORD, "-fo", "a.mlens", "true")
        self.assertEqual((self.files(), len(self.report("a.mlens")["processes"])), (["a.mlens"], 1))

    def test_force_spares_a_folder_that_is_not_records(self):
        (self.dir / "a.mlens.records").mkdir()
        (self.dir / "a.mlens.records/notes").touch()
        self.assertIn("is in the way", self.memlens(*RECORD, "-fo", "a.mlens", "true", status=125).stderr)
        self.assertEqual(self.files("a.mlens.records"), ["notes"])

    def test_a_process_of_the_last_recording_stays_out_of_the_next(self):
        subprocess.run(["mkfifo", "go", "done"], cwd=self.dir, check=True)
        self.memlens(*RECORD, "-o", "a.mlens", "sh", "-c", "(read x < go; /bin/true; echo > done) > /dev/null 2>&1 &")
        self.assertFalse(self.report("a.mlens")["complete"])
        self.memlens(*RECORD, "-fo", "a.mlens", "sh", "-c", "echo > go; read x < done")
        report = self.report("a.mlens")
        self.assertEqual((report["gaps"], len(report["processes"])), ([], 1))

    def test_a_child_that_the_program_does_not_wait_for_is_counted_or_missed_aloud(self):
        for _ in range(3 * mishaps.ROUNDS):
            self.memlens(*RECORD, "-fo", "a.mlens", "sh", "-c", "/bin/true &")
            report = self.report("a.mlens")
            self.assertTrue("true" in [process["name"] for process in report["processes"]] or not report["complete"], report)

    def test_a_file_has_one_writer(self):
        with open(self.dir / "a.mlens.memlens-draft", "w") as draft:
            fcntl.lockf(draft, fcntl.LOCK_EX)
            self.assertIn("another memlens is writing it", self.memlens("import", mishaps.SAMPLE, "-o", "a.mlens", status=1).stderr)
        self.memlens("import", mishaps.SAMPLE, "-o", "a.mlens")
        self.assertEqual(self.files(), ["a.mlens"])


if __name__ == "__main__":
    harness.main()
