"""What cpu-memory reports, against answers worked out from the programs and against Valgrind."""

import os
import random
import re
import shutil
import subprocess
import unittest
from collections import Counter

import harness
from cpu_support import BUFFER, EXIT_INSTRUCTIONS, PROGRAMS, CpuCase

SOURCES = harness.ROOT / "tests" / "cpu" / "programs"
HEAP_SOURCE = "/tests/cpu/programs/heap.c"
KIB = 1024


def scan(start, lines, passes=1):
    """Reads each of these lines of `buf` in turn, with 4 instructions a line, 4 a pass and 1 more."""
    return (f"mov edx, {passes}; 1: lea rsi, buf + {start * 64}; mov ecx, {lines};"
            "2: mov al, [rsi]; add rsi, 64; sub ecx, 1; jnz 2b; sub edx, 1; jnz 1b\n")


def line_marked(comment):
    (number,) = [i for i, text in enumerate((SOURCES / "heap.c").read_text().splitlines(), 1) if f"/* {comment} */" in text]
    return number


class Counts(CpuCase):
    @unittest.skipUnless(shutil.which("valgrind"), "needs valgrind")
    def test_scalar_code_agrees_with_valgrind(self):
        log = subprocess.run(["valgrind", "--tool=lackey", "--trace-mem=yes", "--vex-guest-chase=no", PROGRAMS / "scalar"],
                             capture_output=True, text=True).stderr
        events = Counter(re.findall(r"^ ?([ILSM]) +\w+,(\d+)$", log, re.MULTILINE))
        self.record(PROGRAMS / "scalar")
        totals = self.totals()
        self.assertEqual(totals["instructions"], sum(count for (kind, _), count in events.items() if kind == "I"))
        for size in ("1", "2", "4", "8"):
            self.assertEqual(totals["read_sizes"][size], events["L", size] + events["M", size])
            self.assertEqual(totals["write_sizes"][size], events["S", size] + events["M", size])
        self.assertGreater(totals["reads"], 100000)

    def test_every_table_adds_up_to_the_totals(self):
        self.record(PROGRAMS / "heap")
        totals = self.totals()
        for kind in ("process", "thread", "function", "line"):
            rows = self.rows(kind)
            for metric in ("instructions", "reads", "writes", "read_bytes", "write_bytes"):
                self.assertEqual(sum(row[metric] for row in rows), totals[metric], (kind, metric))
            self.assertEqual(sum(row.get("read_sizes", {}).get("8", 0) for row in rows), totals["read_sizes"]["8"])

    def check_lines(self):
        lines = {row["line"]: row for row in self.rows("line") if row.get("file", "").endswith(HEAP_SOURCE)}
        self.assertEqual(lines[line_marked("fill own")]["write_sizes"], {"1": 2 * 1024})
        self.assertEqual(lines[line_marked("scan shared")]["read_sizes"]["1"], 2 * 4096)

    def test_source_lines(self):
        self.record(PROGRAMS / "heap")
        self.check_lines()

    def test_source_lines_of_a_file_too_large_to_index(self):
        shutil.copy(PROGRAMS / "heap", self.dir)
        os.truncate(self.dir / "heap", 300 << 20)
        self.record("./heap")
        self.check_lines()

    def test_a_program_that_was_replaced_gets_no_wrong_names(self):
        self.record("sh", "-c", f"cp {PROGRAMS / 'heap'} x; ./x; cp {PROGRAMS / 'openmp'} x; ./x")
        functions = self.named("function")
        self.assertGreaterEqual(functions["(no symbol in x)"]["reads"], 2 * 4096)
        self.assertIn("main._omp_fn.0", functions)

    def test_separate_debug_file(self):
        subprocess.run(f"objcopy --only-keep-debug --compress-debug-sections {PROGRAMS / 'heap'} heap.debug && "
                       f"objcopy --strip-all --add-gnu-debuglink=heap.debug {PROGRAMS / 'heap'} heap", shell=True,
                       cwd=self.dir, check=True)
        self.record("./heap")
        self.check_lines()
        self.assertIn("work", self.named("function"))

        (self.dir / "heap.debug").unlink()
        self.record("./heap")
        self.assertIn("(no line in heap)", self.named("line"))
        self.assertTrue(any(name.startswith("heap+0x") for name in self.named("function")))

    def test_threads_share_one_working_set(self):
        self.record(PROGRAMS / "heap")
        # 256 KiB shared and 64 KiB for each thread; starting up takes less than the shared part would add again.
        self.assertTrue(384 * KIB < self.totals()["working_set_bytes"] < 640 * KIB)

    def test_a_forked_child_starts_from_nothing(self):
        self.record(self.assemble(scan(0, 100) + "mov eax, 57; syscall; test eax, eax; jnz 3f\n" + scan(90, 20)
                                  + "3: mov eax, 61; mov edi, -1; xor esi, esi; xor edx, edx; xor r10d, r10d; syscall"))
        self.assertEqual(sorted((row["reads"], row["working_set_bytes"]) for row in self.rows("process")),
                         [(20, 20 * 64), (100, 100 * 64)])

    def test_native_time_gives_rates(self):
        program = self.assemble(scan(0, 100))
        self.record(program)
        self.assertNotIn("read_bytes_per_second", self.totals())
        self.record(program, options=["--time"])
        totals = self.totals()
        self.assertAlmostEqual(totals["read_bytes_per_second"], 100 / totals["native_time_ns"] * 1e9, places=3)


class Detail(CpuCase):
    def test_allocation_sites(self):
        for program in ("heap", "heap-static"):
            self.record(PROGRAMS / program, options=["--detail"])
            sites = {row["line"]: row for row in self.rows("object") if row.get("file", "").endswith(HEAP_SOURCE)}
            found = {name: tuple(sites[line_marked(name)][key] for key in
                                 ("allocations", "allocated_bytes", "reads", "writes", "write_bytes", "working_set_bytes"))
                     for name in ("shared", "own", "first", "second")}
            self.assertEqual(found, {
                "shared": (1, 256 * KIB, 2 * 4096, 0, 0, 256 * KIB),
                "own": (2, 128 * KIB, 0, 2 * 1024, 2 * 1024, 128 * KIB),
                "first": (100, 2400, 0, 100, 800, 64),
                "second": (100, 2400, 100, 200, 800, 64),
            })

    def test_working_sets_of_threads(self):
        self.record(PROGRAMS / "heap", options=["--detail"])
        for worker in self.rows("thread")[1:]:
            self.assertAlmostEqual(worker["read_set_bytes"], 256 * KIB, delta=16 * KIB)
            self.assertAlmostEqual(worker["written_set_bytes"], 64 * KIB, delta=16 * KIB)
            self.assertAlmostEqual(worker["working_set_bytes"], 320 * KIB, delta=16 * KIB)

    def test_read_against_written(self):
        self.record(self.assemble(scan(0, 10) + "lea rdi, buf + 8 * 64; mov ecx, 5 * 64; rep stosb"), options=["--detail"])
        totals = self.totals()
        self.assertEqual([totals[key] // 64 for key in ("read_set_bytes", "written_set_bytes", "working_set_bytes")],
                         [10, 5, 13])


class Windows(CpuCase):
    def test_series_follow_the_phases(self):
        program = self.assemble(scan(0, 1000, passes=500) + scan(8192, 200, passes=2500))
        for options in ([], ["--detail"]):
            self.record(program, options=["--window", "200000", *options])
            totals = self.totals()
            _, reads = self.series("reads")
            self.assertAlmostEqual(len(reads), 20, delta=2)
            self.assertEqual((reads[-1][0], sum(row[1] for row in reads)), (totals["instructions"], 1000000))
            _, window = self.series("working_set_bytes")
            self.assertEqual((window[2][1], window[-2][1]), (1000 * 64, 200 * 64))
            _, accumulated = self.series("accumulated_working_set_bytes")
            self.assertEqual((accumulated[2][1], accumulated[-1][1]), (1000 * 64, 1200 * 64))

            header, heat = self.series("touched_bytes")
            self.assertEqual([sum(row[1:]) for row in heat], [row[1] for row in window])
            late = [int(name.split()[-1], 16) for name, value in zip(header[1:], heat[-2][1:]) if value]
            self.assertEqual(min(late), BUFFER + 8192 * 64)

    def test_windows_are_equally_long_however_long_the_run(self):
        # 256 million instructions, in four phases that each go round lines of their own.
        self.record(self.assemble("".join(scan(4096 * i, lines, passes=16000000 // lines)
                                          for i, lines in enumerate((1000, 4000, 250, 2000)))))
        _, reads = self.series("reads")
        self.assertGreater(len(reads), 100)
        self.assertLess(max(row[1] for row in reads[:-1]) / min(row[1] for row in reads[:-1]), 1.3)
        _, window = self.series("working_set_bytes")
        lines = Counter(row[1] // 64 for row in window)
        self.assertEqual({size for size, _ in lines.most_common(4)}, {1000, 4000, 250, 2000})
        self.assertLessEqual(len(lines), 4 + 3, "one window at each change of phase has lines of both")

    def test_skip_and_limit_are_exact(self):
        program = self.assemble(scan(0, 16000, passes=10))
        # After three instructions, every fourth is a read.
        for skip, limit, reads in ((3, 1, 1), (4, 3, 0), (1001, 4002, 1000), (0, 8, 2), (128011, 40000, 10000)):
            for options in ([], ["--trace"]):
                self.record(program, options=["--skip", skip, "--limit", limit, *options])
                totals = self.totals()
                self.assertEqual((totals["instructions"], totals["reads"], totals["working_set_bytes"]),
                                 (limit, reads, reads * 64), (skip, limit))
        self.record(program, options=["--skip", 1000])
        self.assertEqual(self.totals()["instructions"], 1 + 10 * (4 + 4 * 16000) + EXIT_INSTRUCTIONS - 1000)

    def test_stop_ends_the_program_at_the_limit(self):
        self.record(self.assemble("1: mov al, [buf]; jmp 1b"), options=["--limit", 100001, "--stop"])
        self.assertEqual(self.totals()["reads"], 50001)

    def test_a_limit_covers_all_threads_and_processes(self):
        self.record("sh", "-c", f"{PROGRAMS / 'openmp'}; true", options=["--skip", 10000, "--limit", 5000000])
        # Each of the four threads and the shell may end with an unused share of the limit.
        self.assertIn(self.totals()["instructions"], range(5000000 - 5 * 5000, 5000000 + 1))


class Reuse(CpuCase):
    def test_a_cyclic_scan_misses_until_it_fits(self):
        self.record(self.assemble(scan(0, 100, passes=5)), options=["--reuse"])
        totals = self.totals()
        self.assertEqual((totals["first_touches"], totals["reuse_distances"]["64"]), (100, 400))
        self.assertEqual(self.series("lru_miss_ratio")[1], [[99 * 64, 1.0], [100 * 64, 0.2]])

    def test_distances_are_those_of_the_trace(self):
        strings = "".join(f"lea rsi, buf + {source}; lea rdi, buf + {to}; mov ecx, 70; {how}; cld;"
                          for source, to, how in ((3, 500, "rep movsd"), (900, 910, "rep movsb"),
                                                  (2000, 701, "std; rep movsq"), (0, 30, "rep stosw")))
        generator = random.Random(5)
        singles = ";".join(generator.choice(("mov rax, [buf + {}]", "inc byte ptr [buf + {}]"))
                           .format(generator.randrange(3000)) for _ in range(500))
        self.record(self.assemble(strings + singles), options=["--reuse", "--trace"])
        stack, distances = [], Counter()
        for row in self.trace():
            address = int(row["address"], 16)
            for line in range(address // 64, (address + int(row["size"]) - 1) // 64 + 1):
                if line in stack:
                    distances[stack.index(line)] += 1
                    stack.remove(line)
                stack.insert(0, line)
        self.assertEqual({int(size) // 64 - 1: count for size, count in self.series("reuses")[1] if count}, distances)


class Trace(CpuCase):
    def test_it_has_every_access_of_every_thread(self):
        self.record(PROGRAMS / "heap", options=["--trace"])
        found = Counter((int(row["tid"]), row["kind"]) for row in self.trace())
        self.assertEqual(found, {(row["tid"], kind): row[kind + "s"] for row in self.rows("thread")
                                 for kind in ("read", "write")})

    def test_it_names_the_instruction(self):
        self.record(self.assemble("nop; nop; mov al, [buf]"), options=["--trace"])
        entry = int.from_bytes((self.dir / "case").read_bytes()[24:32], "little")
        self.assertEqual([int(row["instruction"], 16) for row in self.trace()], [entry + 2])

    def test_an_old_trace_is_not_replaced(self):
        (self.dir / "x.mlens.trace").write_text("precious")
        done = self.memlens("record", "-p", "cpu-memory", "-o", "x.mlens", "--trace", "--", "true", status=125)
        self.assertIn("--force", done.stderr)
        self.assertEqual((self.dir / "x.mlens.trace").read_text(), "precious")


class Damage(CpuCase):
    def test_records_left_behind_give_the_same_run(self):
        self.record(PROGRAMS / "heap", options=["--keep-records"])
        self.memlens("import", "-o", "again.mlens", "run.mlens.records")
        self.assertEqual(self.report("again.mlens")["totals"], self.totals())


@unittest.skipUnless((PROGRAMS / "ranges").exists(), "built without the NVTX headers")
class Ranges(CpuCase):
    def test_each_range_gets_its_accesses(self):
        self.record(PROGRAMS / "ranges")
        ranges = self.named("range")
        # The rest is the calls around the loops, and starting a thread.
        self.assertAlmostEqual(ranges["inner"]["writes"], 20000, delta=20)
        self.assertAlmostEqual(ranges["inner"]["working_set_bytes"], 640000, delta=KIB)
        self.assertAlmostEqual(ranges["outer"]["writes"], 40000, delta=2000)
        self.assertAlmostEqual(ranges["outer"]["working_set_bytes"], 3 * 640000, delta=64 * KIB)
        self.assertLess(ranges["empty"]["instructions"], 30)
        self.assertEqual(self.named("function")["fill"]["writes"], 60000)
        self.assertFalse([row for row in self.rows("function") if "memlens" in row["module"]])

    def test_only_the_named_range_is_recorded(self):
        for name, fills in (("inner", 2), ("outer", 4)):
            self.record(PROGRAMS / "ranges", options=["--range", name])
            self.assertEqual(self.named("function")["fill"]["writes"], fills * 10000)


if __name__ == "__main__":
    harness.main()
