"""The auditor library, alone and through `record`."""

import os
import random
import shutil
import subprocess
import unittest
from collections import Counter

import harness

PROGRAMS = harness.PREFIX / "tests" / "nvtx"
EXAMPLE = harness.PREFIX / "examples" / "event_loop"
OK, ALREADY_OPEN, NOT_OPEN, DUPLICATE_START, NO_START = range(5)


def run(program, calls=()):
    # The sanitizers of older compilers fail at random under a newer kernel's address randomisation.
    text = "".join(f"{call}\n" for call in calls)
    return subprocess.run(["setarch", "-R", PROGRAMS / program], input=text, text=True, capture_output=True)


@unittest.skipUnless(EXAMPLE.exists(), "built without NVTX")
class Audit(harness.Case):
    def record(self, *calls):
        """Returns the calls' statuses, and the spans and marks that they left."""
        done = self.memlens("record", "-q", "-p", "cpu-memory", "-o", "a.mlens", "--", PROGRAMS / "audited",
                            input="\n".join(calls) + "\n")
        self.stderr = done.stderr
        rows = [self.memlens("report", "a.mlens", "--by", kind, status=None).returncode == 0
                and self.report("a.mlens", "--by", kind)[f"{kind}s"] or [] for kind in ("span", "mark")]
        return [int(word) for word in done.stdout.split()], *rows

    def test_a_context_gives_payload_category_and_a_cycling_colour(self):
        calls = [f"{call} Execute Fit {number} {number % 3}" for number in range(16) for call in ("before", "after")]
        _, spans, _ = self.record("open 3", *calls, "close")
        self.assertEqual([(s["name"], s["domain"], s["payload"], s["category"]) for s in spans],
                         [("Fit:Execute", "framework", n, f"Slot {n % 3}") for n in range(16)])
        colors = [span["color"] for span in spans]
        self.assertEqual(len(set(colors[:8])), 8)
        self.assertEqual(colors[:8], colors[8:])

    def test_no_context_gives_defaults_and_no_slots_give_one(self):
        _, spans, _ = self.record("open 0", "before Mine A", "after Mine A", "before X A 1 0", "before X A 2 1", "close")
        self.assertEqual(spans[0]["name"], "A:Mine")
        self.assertFalse({"payload", "category", "color"} & spans[0].keys())
        self.assertEqual([span["category"] for span in spans[1:]], ["Slot 0", "2"])

    def test_a_suspension_splits_the_execution_and_has_no_range(self):
        statuses, spans, _ = self.record("open 1", "before Execute A 5 0", "before Suspension A 5 0",
                                         "after Suspension A 5 0", "after Execute A 5 0", "close")
        self.assertEqual(statuses, [OK] * 6)
        self.assertEqual([(span["name"], span["payload"]) for span in spans], [("A:Execute", 5)] * 2)
        self.assertLess(spans[0]["stop"], spans[1]["start"])

    def test_an_incident_is_a_mark_with_a_ranges_attributes(self):
        _, spans, marks = self.record("open 2", "incident BeginEvent - 9 1", "before E A 9 1", "incident Bare -", "close")
        self.assertEqual([mark["name"] for mark in marks], ["BeginEvent", "Bare"])
        for key in ("payload", "category", "color", "domain"):
            self.assertEqual(marks[0][key], spans[0][key])
        self.assertNotIn("payload", marks[1])

    def test_misuse_is_reported_and_leaks_no_range(self):
        statuses, spans, _ = self.record("before E A", "open 1", "open 1", "before E A 1 0", "before E A 1 0",
                                         "after E A 1 0", "after E A 1 0", "before E B", "close", "close", "open 1",
                                         "after E B", "close")
        self.assertEqual(statuses, [NOT_OPEN, OK, ALREADY_OPEN, OK, DUPLICATE_START, OK, NO_START, OK, OK, NOT_OPEN, OK,
                                    NO_START, OK])
        self.assertEqual([(span["name"], "unfinished" in span) for span in spans], [("A:E", False), ("B:E", False)])
        self.assertIn("started again before it had ended: A:E, event 1", self.stderr)
        self.assertIn("had not started: B:E\n", self.stderr)

    def test_random_calls_agree_with_a_set_of_open_keys(self):
        chance = random.Random(7)
        calls, expected, open_keys = ["open 2"], [OK], set()
        for _ in range(20000):
            event, caller = chance.choice(["c", "b:c", "Execute", "Suspension"]), chance.choice(["a", "a:b", "x" * 200])
            number = chance.choice([None, 0, 1, 257, 1 << 32, 2**64 - 1])
            call = chance.choice(["before", "after"])
            calls.append(f"{call} {event} {caller}" + ("" if number is None else f" {number} {chance.randrange(2)}"))
            key = (caller, "Execute" if event == "Suspension" else event, number)
            if (call == "before") != (event == "Suspension"):
                expected.append(DUPLICATE_START if key in open_keys else OK)
                open_keys.add(key)
            else:
                expected.append(OK if key in open_keys else NO_START)
                open_keys.discard(key)
        done = run("audited_asan", [*calls, "close"])
        self.assertEqual(done.returncode, 0, done.stderr[-2000:])
        self.assertEqual(list(map(int, done.stdout.split())), [*expected, OK])

    def test_threads_are_clean_under_thread_sanitizer(self):
        done = run("audited_tsan", ["open 1", "race", "close"])
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "0\n0\n0\n", ""))
        done = run("event_loop_tsan")
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_the_example_gives_each_algorithm_its_own_accesses(self):
        events, hits = 20, 16384
        done = self.memlens("record", "-q", "-p", "cpu-memory", "-o", "a.mlens", "--", EXAMPLE)
        self.assertEqual(done.stdout, f"{events} events, energy {events * hits * (hits - 1) // 2}\n")
        report = self.report("a.mlens", "--by", "mark")
        self.assertEqual(Counter(mark["name"] for mark in report["marks"]), {"BeginEvent": events, "EndEvent": events})
        ranges = {row["name"]: row for row in report["ranges"]}
        self.assertEqual({name: row["spans"] for name, row in ranges.items()},
                         {"Unpack:Execute": events, "Fit:Execute": 2 * events, "Unpack:Initialize": 1,
                          "Fit:Initialize": 1, "Unpack:Finalize": 1, "Fit:Finalize": 1})
        # The auditor's own few accesses count as the program's.
        self.assertAlmostEqual(ranges["Unpack:Execute"]["writes"] / (events * hits), 1, delta=0.02)
        self.assertAlmostEqual(ranges["Fit:Execute"]["reads"] / (events * hits), 1, delta=0.04)

    @unittest.skipUnless((harness.PREFIX / "CMakeCache.txt").exists() and shutil.which("c++"), "needs a build tree and c++")
    def test_an_installation_serves_pkg_config_and_cmake_and_cpp(self):
        def call(*command, **options):
            return subprocess.run(command, cwd=self.dir, check=True, text=True, capture_output=True, **options).stdout

        call("cmake", "--install", harness.PREFIX, "--component", "audit", "--prefix", "first")
        prefix = (self.dir / "first").rename(self.dir / "moved")
        flags = call("pkg-config", "--cflags", "--libs", "memlens-audit",
                     env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).split()
        call("cc", harness.ROOT / "examples/audit/event_loop.c", *flags, "-o", "loop")
        self.assertIn("20 events", call("./loop"))

        (self.dir / "user.cpp").write_text(
            '#include <memlens/audit.h>\nint main() { memlens_auditor a{}; return memlens_audit_open(&a, "d", 1); }\n')
        (self.dir / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 4.4)\nproject(user CXX)\nfind_package(memlens 0.1 REQUIRED)\n"
            "add_executable(user user.cpp)\ntarget_link_libraries(user memlens::audit)\n")
        call("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-Wall -Wpedantic -Werror")
        call("cmake", "--build", "out")
        call("out/user")


if __name__ == "__main__":
    harness.main()
