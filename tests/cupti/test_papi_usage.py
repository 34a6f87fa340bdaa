"""papi_sampling_cuda's command line."""

import subprocess

import harness


def papi(*args):
    return subprocess.run([harness.PREFIX / "bin" / "papi_sampling_cuda", *args], text=True, capture_output=True)


class Usage(harness.Case):
    def test_a_bad_command_line_exits_255_and_says_why(self):
        for args, cause in (([], "no program"), (["-s", "6", "true"], "'6'"), (["-d", "-1", "true"], "'-1'"), (["-x"], "-x")):
            with self.subTest(args):
                done = papi(*args)
                self.assertEqual((done.returncode, done.stdout), (255, ""))
                self.assertIn(cause, done.stderr.splitlines()[0])

    def test_a_missing_program_is_a_failure(self):
        done = papi("-s", "0", "no-such-program", "-s", "9")
        self.assertEqual((done.returncode, done.stderr), (127, "memlens: no-such-program: no such program\n"))


if __name__ == "__main__":
    harness.main()
