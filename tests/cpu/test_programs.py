"""Programs behave as they do natively. MEMLENS_SLOW_TESTS=1 adds the large ones."""

import os
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path
from importlib.util import find_spec

import harness
from cpu_support import PROGRAMS, CpuCase

MODES = ([], ["--detail", "--reuse"], ["--skip", "50000", "--limit", "100000"])


def installed(*names):
    return unittest.skipUnless(all(map(shutil.which, names)), f"needs {' and '.join(names)}")


class Mechanisms(CpuCase):
    def test_signals(self):
        for options in MODES:
            self.assertIn(b"kept 5 5", self.assert_as_native(PROGRAMS / "signals", options=options))
        self.assert_as_native(PROGRAMS / "signals-fixed")

    def test_signals_against_threads_lose_and_double_nothing(self):
        rounds = 20000 if os.environ.get("MEMLENS_SLOW_TESTS") else 2000
        steps = 3 * rounds * 1000
        for options in ([], ["--detail"]):
            self.assert_as_native(PROGRAMS / "storm", rounds, options=options)
            step = self.named("function")["step"]
            self.assertEqual((step["instructions"], step["reads"], step["writes"]), (5 * steps, 2 * steps, steps))

    def test_code_that_changes(self):
        for options in MODES:
            output = self.assert_as_native(PROGRAMS / "code", PROGRAMS / "libcpu_plugin1.so",
                                           PROGRAMS / "libcpu_plugin2.so", options=options)
        self.assertTrue(output.endswith(b"library 1\nlibrary 2\n"))

    def test_each_process_is_counted_once(self):
        for name in ("family", "family-static", "family-static-pie"):
            native = subprocess.run([PROGRAMS / name], capture_output=True, text=True, check=True).stdout
            recorded = self.record(PROGRAMS / name).stdout
            # What fexecve names a process differs between kernels.
            self.assertEqual(*([line for line in text.splitlines() if "/dev/fd" not in line] for text in (native, recorded)))
            self.assertEqual(self.named("function")["touch"]["writes"], 5 * 1000)
            processes = self.rows("process")
            self.assertEqual(len(processes), 6, "the parent, four children and the one that could not exec")
            self.assertEqual(sum(row["reads"] for row in processes), self.totals()["reads"])

    def test_exceptions(self):
        subprocess.run(["c++", "-std=c++23", "-g", harness.ROOT / "tests/cpu/programs/exceptions.cpp", "-o", "throws"], cwd=self.dir,
                       check=True)
        self.assert_as_native("./throws", options=["--detail"])
        (numbers,) = [row for row in self.rows("object") if row["name"].startswith("main (")]
        self.assertEqual((numbers["allocated_bytes"], numbers["writes"]), (400, 50))

    def test_scripts(self):
        for name, text in (("inner", "#! /bin/sh  -e \necho \"$0\" \"$@\"\n"), ("outer", "#!./inner one two\n"),
                           ("bare", "echo no interpreter\n"), ("broken", "#!/no/such/shell\n")):
            (self.dir / name).write_text(text)
            (self.dir / name).chmod(0o755)
        self.assertEqual(self.assert_as_native("./outer", "a b"), b"./inner one two ./outer a b\n")
        self.assert_as_native("bash", "-c", "./bare; ./broken; echo $?")
        self.assertEqual(self.record("./bare").stdout, "no interpreter\n")
        self.assertIn("./broken", self.record("./broken", status=126).stderr)

    def test_the_environment_does_not_reach_the_translator(self):
        environment = {**os.environ, "LD_LIBRARY_PATH": str(self.dir)}
        self.assert_as_native("sh", "-c", "LD_PRELOAD=/no/such.so /bin/echo hello", env=environment)

    def test_ignored_and_blocked_signals_are_inherited(self):
        self.assert_as_native("bash", "-c", "trap '' TERM; bash -c 'kill -TERM $$; echo alive'")
        self.assert_as_native("bash", "-c", "trap '' SEGV TRAP; env bash -c 'kill -SEGV $$; kill -TRAP $$; echo alive'")
        self.assertIn(b"SEGV", self.assert_as_native("env", "--block-signal=SEGV", "sh", "-c", "exec env --list-signal-handling true 2>&1"))

    def test_what_exec_refuses(self):
        files = {"script": b"#!/bin/sh\necho ran\n", "cut": Path("/bin/echo").read_bytes()[:100], "long": b"#!/bin/echo " + b"y" * 300}
        for name, content in files.items():
            (self.dir / name).write_bytes(content)
            (self.dir / name).chmod(0o755)
        output = self.assert_as_native(sys.executable, "-uS", "-c", "import ctypes, os\n"
                                       "for file in os.open('script', os.O_RDONLY), 'cut':\n"
                                       "    try: os.execve(file, ['x'], {})\n"
                                       "    except OSError as error: print(error.strerror)\n"
                                       "print(ctypes.CDLL(None).syscall(322, -100, b'/bin/echo', None, None, 7))\n"
                                       "os.execv('long', ['long'])")
        self.assertRegex(output, b"^No such file.*\nExec format error\n-1\ny+ long\n$")


class Trouble(CpuCase):
    def gaps(self):
        report = self.report("run.mlens")
        self.assertFalse(report["complete"])
        return " ".join(gap["reason"] for gap in report["gaps"])

    def test_a_crash_keeps_its_counts(self):
        self.record(self.assemble("mov [buf], eax; mov eax, [0]; mov [buf + 64], eax"), status=128 + signal.SIGSEGV)
        totals = self.report("run.mlens")["totals"]
        self.assertEqual((totals["instructions"], totals["reads"], totals["writes"]), (1, 0, 1))
        self.assertIn("signal", self.gaps())

    def test_kill_9_keeps_what_was_saved(self):
        self.record("bash", "-c", "for ((i = 0; i < 3; i++)); do read -t 0.2 <> <(:); done; kill -9 $$", status=137)
        self.assertIn("was killed", self.gaps())
        self.assertGreater(self.rows("process")[0]["instructions"], 100000)

    def test_what_cannot_be_followed_is_named(self):
        for body in ("mov eax, gs:[0]", "mov eax, 20; int 0x80", "mov eax, 158; mov edi, 0x1001; mov esi, 64; syscall"):
            self.assertIn("GS segment", self.record(self.assemble(body), status=125).stderr)
            self.assertIn("GS segment", self.gaps())

    def test_a_32_bit_program_runs_unmeasured(self):
        (self.dir / "old.s").write_text(".globl _start\n_start: mov $1, %eax; mov $7, %ebx; int $0x80\n")
        subprocess.run("as --32 old.s -o old.o && ld -m elf_i386 old.o -o old", shell=True, cwd=self.dir, check=True)
        if subprocess.run("./old", shell=True, cwd=self.dir, capture_output=True).returncode != 7:
            self.skipTest("this kernel runs no 32-bit programs")
        for command in (["./old"], ["sh", "-c", "./old; exit $?"]):
            self.record(*command, status=7)
            self.assertIn("not for x86-64", self.gaps())

    def test_limits_on_memory(self):
        for limit, letter in (("RLIMIT_AS", "v"), ("RLIMIT_DATA", "d")):
            self.assert_as_native(sys.executable, "-S", "-c", f"import resource, threading; limit = resource.{limit}\n"
                                  "resource.setrlimit(limit, (1 << 30, 1 << 30))\n"
                                  "threading.Thread(target=print, args=(len(bytes(1 << 28)),)).start()\n"
                                  "try: bytes(1 << 31)\nexcept MemoryError: assert resource.getrlimit(limit)[0] == 1 << 30\n"
                                  "else: assert False")
            self.assertEqual(self.record("bash", "-c", f"ulimit -{letter} 500000; sh -c 'ulimit -{letter}'").stdout, "500000\n")
            self.assertIn("`ulimit -v` or `-d`", self.gaps())

    def test_a_program_that_may_not_make_code_runs_unmeasured(self):
        script = "import ctypes, os; print(ctypes.CDLL(None).prctl(65, 1, 0, 0, 0), flush=True); os.execv('/bin/echo', ['echo', 'ran'])"
        output = self.record(sys.executable, "-S", "-c", script).stdout
        if output == "-1\nran\n":
            self.skipTest("this kernel has no PR_SET_MDWE")
        self.assertEqual(output, "0\nran\n")
        self.assertIn("executable memory", self.gaps())

    def test_rseq_is_refused_and_the_c_library_does_without(self):
        script = ("import ctypes, errno, os; libc = ctypes.CDLL(None, use_errno=True); libc.syscall(334, 0, 0, 0, 0)\n"
                  "cpu = max(os.sched_getaffinity(0)); os.sched_setaffinity(0, {cpu})\n"
                  "print(errno.errorcode[ctypes.get_errno()], libc.sched_getcpu() == cpu)")
        self.assertEqual(self.record(sys.executable, "-S", "-c", script).stdout, "ENOSYS True\n")

    def test_a_process_that_outlives_the_recording_goes_on(self):
        child = ": > started; while [ ! -e go ]; do sleep 0.05; done; /bin/echo done > out"
        self.record("sh", "-c", f"({child}) > /dev/null 2>&1 & until [ -e started ]; do sleep 0.01; done")
        self.assertIn("still running", self.gaps())
        (self.dir / "go").touch()
        for _ in range(200):
            if (self.dir / "out").exists() and (self.dir / "out").read_text():
                break
            time.sleep(0.05)
        self.assertEqual((self.dir / "out").read_text(), "done\n")

    def test_bad_options(self):
        for options, cause in ((["--line-size", "48"], "power of two"), (["--limit", "0"], "--limit"),
                               (["--time", "--skip", "5"], "--time"), (["--window", "x"], "--window")):
            self.assertIn(cause, self.record("true", options=options, status=125).stderr)


class RealPrograms(CpuCase):
    def test_bash_pipeline(self):
        self.assert_as_native("bash", "-c", "seq 2000 | sort -r | sed s/1/x/ | tail -n 3; exit 4")

    def test_gcc(self):
        self.assert_as_native("gcc", "-O2", "-S", "-o", "-", harness.ROOT / "tests/cpu/programs/scalar.c")

    @installed("git")
    def test_git(self):
        self.assert_as_native("sh", "-c", "rm -rf r; git init -q -b main r; cd r; seq 500 > f; git add f; git write-tree")

    @installed("sqlite3")
    def test_sqlite(self):
        self.assert_as_native("sqlite3", ":memory:", "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE "
                              "i < 5000) SELECT sum(i), avg(i) FROM n GROUP BY i % 3")

    @installed("xz")
    def test_xz_with_threads(self):
        (self.dir / "input").write_text("".join(f"{i * i}\n" for i in range(30000)))
        self.assert_as_native("xz", "-T2", "--block-size=65536", "-c", "input")
        self.assertEqual(len(self.rows("thread")), 3)

    def test_openmp(self):
        self.assert_as_native(PROGRAMS / "openmp")
        self.assertEqual(len(self.rows("thread")), 4)

    def test_python(self):
        self.assert_as_native(sys.executable, "-S", "-c", "import subprocess, threading\n"
                              "t = threading.Thread(target=subprocess.run, args=(['echo', 'child'],)); t.start(); t.join()")

    @installed("node")
    def test_node_with_its_jit(self):
        self.assert_as_native("node", "-e", "let s = 0; for (let i = 0; i < 2e7; i++) s = (s * 31 + i) | 0; console.log(s)")
        self.assertGreater(self.named("function")["[generated code]"]["instructions"], 2e7)

    @harness.slow
    @installed("java")
    def test_java_with_its_jit(self):
        (self.dir / "Main.java").write_text("""
            public class Main {
                static int length(int[] a) { try { return a.length; } catch (NullPointerException e) { return -1; } }
                static int dive(int n) { return dive(n + 1) + 1; }
                public static void main(String[] arguments) {
                    System.out.println(java.util.stream.IntStream.range(0, 20000000).parallel()
                        .mapToLong(i -> length(i % 1000003 == 0 ? null : new int[i % 7])).sum());
                    try { dive(0); } catch (StackOverflowError e) { System.out.println("overflow"); }
                }
            }""")
        self.assert_as_native("java", "Main.java")
        self.assertGreater(self.named("function")["[generated code]"]["instructions"], 2e7)

    @harness.slow
    @installed("rustc")
    def test_rust(self):
        (self.dir / "main.rs").write_text("""
            fn main() {
                let sum = std::thread::spawn(|| (0..100000u64).map(|i| i.to_string().len()).sum::<usize>());
                std::panic::set_hook(Box::new(|_| ()));
                println!("{:?} {}", sum.join(), std::panic::catch_unwind(|| panic!()).is_err());
            }""")
        subprocess.run(["rustc", "-O", "main.rs"], cwd=self.dir, check=True)
        self.assert_as_native("./main", options=["--detail"])

    @harness.slow
    @unittest.skipUnless(find_spec("test") and find_spec("test.test_mmap"), "this Python has no test suite")
    def test_cpython_suites(self):
        for suite in ("test_signal", "test_threading", "test_subprocess", "test_mmap"):
            with self.subTest(suite):
                command = [sys.executable, "-m", "test", suite]
                native = subprocess.run(command, capture_output=True, text=True, cwd=self.dir)
                recorded = self.record(*command, status=native.returncode, timeout=800)
                self.assertEqual(*([line for line in done.stdout.splitlines() if line.startswith(("Total tests", "Result"))]
                                   for done in (native, recorded)))


if __name__ == "__main__":
    harness.main()
