"""However a signal is addressed, the program gets it once."""

import os
import select
import signal
import sys
from pathlib import Path

import harness
import mishaps

LISTENER = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
exec(sys.argv[1])
print(os.getpid(), flush=True)
while signal.sigwait([signal.SIGUSR1, signal.SIGUSR2]) == signal.SIGUSR1:
    print("heard", flush=True)
"""


class Signals(mishaps.Case):
    def listen(self, first="pass"):
        self.process = self.start("record", "-q", "-p", "cpu-memory", "-o", "a.mlens", sys.executable, "-Sc", LISTENER, first, text=True)
        self.program = int(self.process.stdout.readline())

    def children(self):
        return [int(pid) for pid in Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()]

    def expect_once(self, send):
        """memlens is stopped until the program has taken the signal, so that a second one could not merge with it."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        send()
        self.assertEqual(self.process.stdout.readline().strip(), "heard")
        self.process.send_signal(signal.SIGCONT)
        self.expect_rest([])

    def expect_rest(self, lines):
        self.process.send_signal(signal.SIGUSR2)
        self.assertEqual(self.process.stdout.read().split(), lines)
        self.assertEqual(self.process.wait(60), 0)

    def test_to_memlens_alone(self):
        self.listen()
        self.process.send_signal(signal.SIGUSR1)
        self.expect_rest(["heard"])

    def test_to_the_group(self):
        self.listen()
        self.expect_once(lambda: os.killpg(self.process.pid, signal.SIGUSR1))

    def test_to_each_process_as_a_scheduler_does(self):
        self.listen()
        self.expect_once(lambda: [os.kill(pid, signal.SIGUSR1) for pid in [self.process.pid, *self.children()]])

    def test_to_a_group_that_the_program_has_left(self):
        self.listen("os.setpgid(0, 0)")
        os.killpg(self.process.pid, signal.SIGUSR1)
        self.expect_rest(["heard"])

    def test_from_the_program_to_its_parent(self):
        self.listen("os.kill(os.getppid(), signal.SIGUSR1)")
        self.expect_rest([])

    def test_no_process_is_left_when_memlens_is_killed(self):
        self.listen()
        (relay,) = set(self.children()) - {self.program}
        ended = os.pidfd_open(relay)
        self.addCleanup(os.close, ended)
        self.process.kill()
        os.kill(self.program, signal.SIGUSR2)
        self.assertEqual(select.select([ended], [], [], 60)[0], [ended])


if __name__ == "__main__":
    harness.main()
