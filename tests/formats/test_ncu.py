"""Nsight Compute's CSV, text and reports."""

import json
import os

from harness import SHARED, main, needs_samples
from importing import ImportCase, named

RAW = """==PROF== Connected to process 7 (a.out)
the program's "own, output
"ID","Process ID","Kernel Name","Grid Size","dram__sectors_read.sum","gpu__time_duration.sum","lts__t_sector_hit_rate.pct","dram__bytes.sum.per_second"
"","","","","sector","usecond","%","Gbyte/second"
"0","7","f<1, 2>(int)","(2, 1, 1)","1,000","1.50","10.00","2.50"
"1","7","f<1, 2>(int)","(4, 1, 1)","3,000","4.50","90.00","n/a"
"""

DETAILS = """"ID","Process ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value"
"0","7","k","Speed","Duration","ms","1.25"
"0","7","k","Speed","Memory Throughput","%","20.00"
"0","7","k","Memory","Memory Throughput","Kbyte/s","1,234.50"
"""

TEXT = """[7] a.out@127.0.0.1
  k (2, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: Speed
    ----------------- ----------- ------------
    Metric Name       Metric Unit Metric Value
    ----------------- ----------- ------------
    Duration                   ms         1.25
    Memory Throughput           %        20.00
    ----------------- ----------- ------------

    OPT   Advice that is as long as a row is, 12

    Section: Memory
    ----------------- ----------- ------------
    Memory Throughput     Kbyte/s     1,234.50
    ----------------- ----------- ------------
"""


def in_german(text):
    for number in "1,000", "3,000", "1,234.50", "1.50", "4.50", "10.00", "90.00", "2.50", "1.25", "20.00":
        text = text.replace(number, number.translate({ord(","): ".", ord("."): ","}))
    return text


class Ncu(ImportCase):
    def test_kernels_add_counts_and_weigh_rates_by_time(self):
        for content in RAW, in_german(RAW), in_german(RAW).replace('","', '";"').replace("\n", "\r\n\r\n"):
            run = self.read(content)
            kernel = named(run["tables"]["kernel"])["f<1, 2>(int)"]
            self.assertEqual((kernel["launches"], kernel["gpu_time_ns"]), (2, 6000))
            counters = {"dram__sectors_read.sum": 4000, "gpu__time_duration.sum": 6000}
            counters |= {"lts__t_sector_hit_rate.pct": 70, "dram__bytes.sum.per_second": 2.5e9}
            self.assertEqual(kernel["counters"], counters)
            self.assertEqual(named(run["tables"]["level"])["dram"]["read_bytes"], 4000 * 32)
            self.assertEqual(run["series"]["counters.dram__bytes.sum.per_second"]["samples"], [[1, 2.5e9], [2, None]])

    def test_a_name_in_two_sections_keeps_both(self):
        for content in DETAILS, in_german(DETAILS), TEXT, in_german(TEXT):
            [launch] = self.read(content)["tables"]["launch"]
            expected = {"Duration": 1250000, "Speed/Memory Throughput": 20, "Memory/Memory Throughput": 1234500}
            self.assertEqual(launch["counters"], expected)

    def test_many_launches_with_metrics_that_come_and_go(self):
        rows = ["ID,Process ID,Kernel Name,Section Name,Metric Name,Metric Unit,Metric Value"]
        for n in range(300):
            unit = "Kbyte" if n % 2 else "byte"
            rows += [f"{n},7,k{n % 3},{section},a__bytes.sum,{unit},{n}" for section in ("One", "Two")]
            rows += [f"{n},7,k{n % 3},Two,b__late.sum,,{n}", f"{n},7,k{n % 3},Two,Mode,,mode {n}"] * (n >= 100 and n % 5 > 0)
        run = self.read("\n".join(rows))
        sizes = [n * (1000 if n % 2 else 1) for n in range(300)]
        self.assertEqual(run["series"]["counters.a__bytes.sum"]["samples"], [[n + 1, sizes[n]] for n in range(300)])
        self.assertEqual(run["series"]["counters.b__late.sum"]["samples"], [[n + 1, n if n % 5 else None] for n in range(101, 300)])
        self.assertEqual(run["tables"]["launch"][299]["counters"], {"a__bytes.sum": 299000, "b__late.sum": 299, "Mode": "mode 299"})
        self.assertEqual(named(run["tables"]["kernel"])["k1"]["counters"]["a__bytes.sum"], sum(sizes[1::3]))
        self.assertEqual(sorted(path.name for path in self.dir.iterdir()), ["input", "run.mlens"])

    def test_the_summary_and_the_raw_page_as_text(self):
        summary = """\
  k (2, 1, 1)x(32, 1, 1), Device 0, CC 9.0, Invocations 4
    Section: Command line profiler metrics
    ---------------------- ----------- -------- -------- --------
    dram__sectors_read.sum      sector 1,000.00 3,000.00 1,500.25
    ---------------------- ----------- -------- -------- --------
"""
        raw = """\
  k (2, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
  Metric Name            Metric Unit Metric Value
  ---------------------- ----------- ------------
  dram__sectors_read.sum      sector        6,001

"""
        for content in raw, summary:
            run = self.read(content)
            self.assertEqual((run["totals"]["counters"], run["complete"]), ({"dram__sectors_read.sum": 6001}, True))
        [pattern] = json.loads(self.memlens("export", "run.mlens", "--format", "memsys").stdout)
        self.assertEqual((pattern["benchmark_name"], pattern["total_reads"]), ("k", 6001))
        self.assertEqual(run["tables"]["launch_group"][0]["counters"]["dram__sectors_read.sum maximum"], 3000)

    def test_a_number_that_reads_two_ways_is_refused(self):
        done = self.load("ID;Process ID;Kernel Name;a__b.sum\n0;7;k;1.234\n", status=1)
        self.assertIn("input:2: '1.234' could be 1.234 or 1234", done.stderr)

    def test_signs_that_contradict_each_other_are_refused(self):
        head = "ID;Process ID;Kernel Name;" + ";".join(f"a__{n}.sum" for n in range(22))
        self.assertIn("'6.400' could be", self.load(f"{head}\n0;7;k;{'1.5;' * 20}30,69;6.400\n", status=1).stderr)

    def test_a_sum_over_only_some_launches_says_so(self):
        self.assertIn("no number for dram__sectors_read.sum", self.load(RAW.replace("3,000", "n/a")).stderr)
        self.assertTrue(self.read(RAW)["complete"])

    def test_a_cut_file_keeps_its_whole_launches(self):
        self.assertIn("cut short", self.load(RAW[: RAW.index("4.50") + 1]).stderr)
        self.assertEqual(self.exported()["totals"]["launches"], 1)
        self.assertIn("ends inside a table", self.load(TEXT[: TEXT.index("20.00") + 1]).stderr)

    def test_a_report_goes_through_ncu(self):
        ncu = self.dir / "ncu"
        ncu.write_text(f'#!/bin/sh\n[ "$1" = --import ] && [ -f "$2" ] && cat <<\'END\'\n{RAW}END\n')
        ncu.chmod(0o755)
        environment = {**os.environ, "PATH": f"{self.dir}:{os.environ['PATH']}"}
        self.load(b"NVR\0\x02\0\0\0", env=environment)
        self.assertEqual(self.exported()["totals"]["launches"], 2)
        ncu.write_text("#!/bin/sh\necho '==ERROR== too new'; exit 1\n")
        self.assertIn("could not read it: ==ERROR== too new", self.load(b"NVR\0\x02", env=environment, status=1).stderr)

    def look_up(self, run, key):
        tables = run["tables"]
        plain = {
            "launches": lambda: run["totals"]["launches"],
            "kernel": lambda: tables["launch"][0]["name"],
            "CC": lambda: run["facts"]["compute_capability"],
            "Grid Size": lambda: list(map(int, tables["launch"][0]["grid"].split("x"))),
            "application_exit_code": lambda: int(run["facts"]["exit_status"]),
        }
        if key in plain:
            return plain[key]()
        if key.startswith("sum of "):
            return run["totals"]["counters"][key.removeprefix("sum of ")]
        if key.startswith("kernel_"):
            kernel, _, figure = key.partition(" ")
            group = named(tables["launch_group"])[kernel]
            return group["launches"] if figure == "Invocations" else group["counters"][figure.lower()]
        return tables["device" if key.startswith("device__") else "launch"][0]["counters"].get(key)

    @needs_samples
    def test_samples(self):
        for name in json.loads((SHARED / "samples" / "ncu" / "expected.json").read_text()).keys() - {"_note"}:
            run, expected = self.sample("ncu", name)
            self.assertEqual(run["complete"], name != "failed-run.csv")
            for key, value in expected.items():
                with self.subTest(name=name, key=key):
                    self.assertEqual(self.look_up(run, key), value)


if __name__ == "__main__":
    main()
