"""perf stat in its forms and locales."""

import json
import shutil
import subprocess
import unittest

from harness import SHARED, main, needs_samples
from importing import ImportCase, named

TEXT = """
 Performance counter stats for './a.out 3' (5 runs):

          1,234.50 msec task-clock          #    0.997 CPUs utilized    ( +-  1.50% )
         1,000,000      L1-dcache-loads:u                                ( +-  0.25% )  (50.00%)
             2,500      L1-dcache-load-misses:u  #  0.25% of all accesses
   <not supported>      LLC-loads

             1.250 +- 0.010 seconds time elapsed  ( +-  0.80% )
"""

CSV = """1234.50,msec,task-clock,1.50%,1234500000,100.00,0.997,CPUs utilized
1000000,,L1-dcache-loads:u,0.25%,617250000,50.00,,
2500,,L1-dcache-load-misses:u,0.00%,1234500000,100.00,0.25,of all accesses
<not supported>,,LLC-loads,0.00%,0,100.00,,
"""

JSON = """\
{"counter-value" : "1234.500000", "unit" : "msec", "event" : "task-clock", "variance" : 1.50, "pcnt-running" : 100.00}
{"counter-value" : "1000000.000000", "unit" : "", "event" : "L1-dcache-loads:u", "variance" : 0.25, "pcnt-running" : 50.00}
{"counter-value" : "2500.000000", "unit" : "", "event" : "L1-dcache-load-misses:u", "pcnt-running" : 100.00}
{"counter-value" : "<not supported>", "unit" : "", "event" : "LLC-loads", "pcnt-running" : 100.00}
"""


def in_locale(text, group, decimal):
    return text.translate({ord(","): group, ord("."): decimal})


class Perf(ImportCase):
    def test_a_damaged_line_among_intervals_is_named(self):
        lines = "     1.000000001       1,000      cycles\n     2.000000001       2,0#0      cycles\n"
        self.assertIn("line 2 of input, which is damaged", self.load(lines).stderr)

    def test_quoted_intervals(self):
        run = self.read('"     1.000000001","CPU0","1000","","cycles","1000000","100.00","",""\n')
        self.assertEqual(run["series"]["counters.cycles"]["samples"], [[1000000001, 1000]])

    def test_every_form_and_locale_gives_the_same(self):
        texts = [TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("1,000,000", "10,00,000")]
        texts += [in_locale(TEXT, *signs) for signs in ((".", ","), ("\u202f", ","), (" ", ","), ("'", "."), ("", "."))]
        others = [
            CSV,
            CSV.replace(".", ","),
            in_locale(CSV, ";", ","),
            in_locale(CSV, "\t", "."),
            JSON,
            JSON.replace(".", ","),
        ]
        for content in texts + others:
            with self.subTest(content):
                run = self.read("12 apples\n" + content + "3 pears\n")
                counts = {"task-clock": 1234.5, "L1-dcache-loads:u": 1000000, "L1-dcache-load-misses:u": 2500}
                self.assertEqual(run["totals"]["counters"], counts)
                events = named(run["tables"]["event"])
                loads = events["L1-dcache-loads:u"]
                self.assertEqual(
                    (loads["counted_share"], loads["spread"], events["task-clock"]["spread"]), (50, 0.25, 1.5)
                )
                self.assertEqual((events["LLC-loads"]["status"], run["complete"]), ("not supported", False))
                self.assertEqual(named(run["tables"]["level"])["l1d"]["read_miss_rate"], 0.25)
                self.assertEqual(run["totals"].get("native_time_ns"), 1250000000 if content in texts else None)

    def test_intervals_become_series_by_place(self):
        rows = [("0.100000000", "S0,2", 5), ("0.100000000", "S1,2", 7), ("0.250000000", "S0,2", "<not counted>")]
        rows += [("0.250000000", "S1,2", 1), ("summary", "S0,2", 5)]
        run = self.read(
            "".join(f"{time},{place},{value},,cpu/event=0x3c,umask=0/,1,100.00,,\n" for time, place, value in rows)
        )
        series = run["series"]["counters.cpu/event=0x3c,umask=0/"]
        self.assertEqual((series["rows"], series["samples"]), (["S0", "S1"], [[10**8, 5, 7], [25 * 10**7, None, 1]]))
        self.assertEqual(run["totals"]["counters"], {"cpu/event=0x3c,umask=0/": 13})

    def test_hybrid_counts_are_weighted_by_their_share_of_the_time(self):
        run = self.read("1000,,cpu_core/instructions/,1,90.00,,\n2000,,cpu_atom/instructions/,1,10.00,,\n")
        self.assertEqual(run["totals"]["instructions"], 1100)

    def test_block_picks_the_totals(self):
        both = TEXT + TEXT.replace("2,500", "7").replace("a.out", "b.out")
        run = self.read(both, "--block", 2)
        self.assertEqual(
            (run["totals"]["counters"]["L1-dcache-load-misses:u"], run["facts"]["command"]), (7, "./b.out 3")
        )
        self.assertEqual([row["counters"]["L1-dcache-load-misses:u"] for row in run["tables"]["block"]], [2500, 7])
        self.assertIn("only 2 blocks", self.load(both, "--block", 3, status=1).stderr)

    def test_a_cut_file_says_so(self):
        for content in CSV[: CSV.index("misses")], TEXT[: TEXT.index("misses")], JSON[: JSON.index("misses")]:
            self.assertIn("cut short", self.load(content).stderr)
            self.assertEqual(list(self.exported()["totals"]["counters"]), ["task-clock", "L1-dcache-loads:u"])

    @unittest.skipUnless(shutil.which("perf"), "perf is not installed")
    def test_this_machines_perf(self):
        for options in [], ["-x,"], ["-I", "20"], ["-x;", "-r", "2"]:
            done = subprocess.run(["perf", "stat", *options, "-e", "page-faults", "sleep", "0.05"], capture_output=True)
            if done.returncode != 0:
                self.skipTest("perf may not count here")
            [faults] = self.read(done.stderr)["totals"]["counters"].values()
            self.assertGreater(faults, 10)

    def look_up(self, run, key):
        """The value that expected.json has under this key."""
        events, totals, blocks = named(run["tables"]["event"]), run["totals"], run["tables"].get("block", [])
        series = {name.removeprefix("counters."): found for name, found in run["series"].items()}
        first = next(iter(series.values()), None)
        if key.startswith("second block "):
            totals, key = blocks[1], key.removeprefix("second block ")
        times = {"elapsed_s": "native_time_ns", "elapsed_error_s": "native_time_error_ns"}
        if key in times:
            return totals[times[key]] / 1e9 if times[key] in totals else None
        plain = {
            "blocks": lambda: len(blocks),
            "runs": lambda: int(run["facts"]["runs"]),
            "intervals": lambda: len(first["samples"]),
            "cpus": lambda: len(run["tables"]["cpu"]),
            "first_time_s": lambda: first["samples"][0][0] / 1e9,
            "last_time_s": lambda: first["samples"][-1][0] / 1e9,
            "CPU0 instructions": lambda: series["instructions"]["samples"][0][1],
            "CPU0 instructions running_pct": lambda: series["instructions/counted_share"]["samples"][0][1],
            "instructions over all CPUs": lambda: sum(series["instructions"]["samples"][0][1:]),
        }
        if key in plain:
            return plain[key]()
        if key.startswith("sum of "):
            return totals["counters"][key.removeprefix("sum of ")]
        event, _, figure = key.replace("task-clock_ms", "task-clock").partition(" ")
        if figure:
            return events[event][{"running_pct": "counted_share", "variation_pct": "spread"}[figure]]
        return (
            series[event]["samples"][0][1]
            if event in series
            else totals["counters"].get(event, events[event].get("status"))
        )

    @needs_samples
    def test_samples(self):
        for name in json.loads((SHARED / "samples" / "perf" / "expected.json").read_text()).keys() - {"_note"}:
            run, expected = self.sample("perf", name)
            for key in expected.keys() - {"separator"}:
                with self.subTest(name=name, key=key):
                    self.assertEqual(self.look_up(run, key), expected[key])


if __name__ == "__main__":
    main()
