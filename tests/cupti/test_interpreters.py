"""The interpreters on made-up records, whose answers can be worked out."""

import os
import random
import re
import subprocess
import unittest

import harness
import made_up
import sampled
from made_up import doubles, kernel, record
from sampled import named

READ, WRITE = "dram__bytes_read.sum", "dram__bytes_write.sum"
CUBINS = harness.PREFIX / "tests" / "cupti"
NVDISASM = os.environ.get("NVDISASM")


def work(number, start, end, selected=1):
    return record(made_up.WORK, "QQQ4I6I6I", start, end, 0, 0, 1, 0, selected, 0, 0, 1, number, number, 0, *[1] * 6)


class Interpreted(sampled.Profiled):
    def interpret(self, profiler, *records, environment=None, **facts):
        folder = made_up.manifest(self.dir / f"records{len(os.listdir(self.dir))}", profiler, **facts)
        made_up.stream(folder, *records)
        self.memlens("import", "-f", "-o", "a.mlens", folder, env=environment)
        return self.report("a.mlens")


class Timeline(Interpreted):
    def timeline(self, works, samples):
        """DRAM's peak is 10 bytes a nanosecond. A sample is (start, end, bytes read)."""
        return self.interpret(
            "gpu-timeline", record(made_up.DEVICE, "4IQ", 0, 9, 0, 1, 10**10, tail="GPU"), kernel(1, "a"), kernel(2, "b"),
            made_up.metrics(READ, WRITE),
            *(record(made_up.SAMPLE, "QQII", start, end, 0, 0, tail=doubles([read, 0])) for start, end, read in samples),
            *works, metrics=f"{READ},{WRITE}")

    def figures(self, rows):
        return [(row.get("dram_read_bytes"), row.get("dram_uncertainty_bytes")) for row in rows]

    def test_a_kernel_that_fills_its_samples_is_certain(self):
        report = self.timeline([work(1, 100, 300)], [(0, 100, 7), (100, 200, 500), (200, 300, 300)])
        self.assertEqual(self.figures(report["kernels"]), [(800, 0)])
        self.assertEqual(report["kernels"][0]["dram_peak_share"], 40)
        self.assertEqual((report["totals"]["dram_read_bytes"], report["totals"]["dram_bytes_between_work"]), (800, 7))
        self.assertEqual(self.series("dram_read_bytes_per_second"), [(100, 7e7), (200, 5e9), (300, 3e9)])

    def test_overlapping_kernels_share_and_are_unsure(self):
        report = self.timeline([work(2, 0, 100), work(1, 0, 100)], [(0, 100, 600)])
        self.assertEqual(self.figures(report["kernels"]), [(300, 300)] * 2)

    def test_launches_in_one_sample_are_unsure_but_their_kernel_is_not(self):
        # The first could have moved at most 250 of the 800 bytes, and the second at most 750: so 50 to 250, and 550 to 750.
        report = self.timeline([work(1, 25, 100), work(1, 0, 25)], [(0, 100, 800)])
        self.assertEqual(self.figures(self.rows("launch")), [(200, 150), (600, 150)])
        self.assertEqual(self.figures(report["kernels"]), [(800, 0)])

    def test_work_in_a_hole_between_samples_is_unknown(self):
        report = self.timeline([work(1, 0, 100), work(2, 120, 280), work(2, 500, 600)], [(0, 100, 10), (300, 400, 0)])
        self.assertEqual(self.figures(self.rows("launch")), [(10, 0), (None, None), (None, None)])
        self.assertEqual([gap["count"] for gap in report["gaps"]], [2])
        self.assertEqual([row["complete"] for row in report["kernels"]], [True, False])
        self.assertEqual(self.series("dram_read_bytes"), [(100, 10), (400, 0)])

    def test_work_that_was_left_out_still_takes_its_share(self):
        report = self.timeline([work(1, 0, 50), work(2, 50, 200, selected=0)], [(0, 100, 1000), (100, 200, 900)])
        self.assertEqual((list(named(report["kernels"])), report["totals"]["dram_read_bytes"]), (["a"], 500))

    def test_bytes_are_conserved_and_the_truth_lies_within_the_uncertainty(self):
        chance = random.Random(3)
        for _ in range(5):
            starts = sorted(chance.sample(range(5000), 60))
            works = [(chance.choice([1, 2]), start, start + chance.randrange(1, 300), chance.random() / 4) for start in starts]
            samples = [(at, at + 100, sum(rate * max(0, min(end, at + 100) - max(start, at)) for _, start, end, rate in works))
                       for at in range(0, 5400, 100)]
            report = self.timeline([work(*w[:3]) for w in chance.sample(works, len(works))], samples)
            launches = sorted(self.rows("launch"), key=lambda row: row["start"])
            total = sum(read for *_, read in samples)
            self.assertAlmostEqual(sum(row["dram_read_bytes"] for row in report["kernels"]), total, delta=1)
            for row, (_, start, end, rate) in zip(launches, works, strict=True):
                self.assertAlmostEqual(row["dram_read_bytes"], rate * (end - start), delta=row["dram_uncertainty_bytes"] + 1)


class Counters(Interpreted):
    def test_amounts_add_up_and_shares_are_averaged_by_time(self):
        names = ["gpu__time_duration.sum", READ, "lts__t_sector_hit_rate.pct"]
        launches = [record(made_up.LAUNCH, "QQQ4I4I6I", 0, 1, 0, *[1] * 4, 0, 1, 1, 0, *[1] * 6, tail=doubles(values))
                    for values in ([100, 5, 20], [300, 7, 60])]
        report = self.interpret("gpu-counters", kernel(1, "a"), made_up.metrics(*names), *launches, metrics=",".join(names))
        self.assertEqual(report["kernels"][0]["counters"], dict(zip(names, [400, 12, 50])))


@unittest.skipUnless((CUBINS / "inlined.90.cubin").exists() and NVDISASM, "needs nvcc and nvdisasm")
class Listings(Interpreted):
    def oracle(self, cubin):
        """For each function and offset, nvdisasm's text and source lines from the innermost out."""
        functions, places, fresh = {}, [], []
        for line in subprocess.run([NVDISASM, "-c", "-gi", cubin], text=True, capture_output=True).stdout.splitlines():
            if match := re.match(r"\.text\.(\w+):", line):
                function = functions[match[1]] = {}
            elif match := re.search(r'//## File "(.*?)", line (\d+)', line):
                fresh.append((match[1], int(match[2])))
            elif match := re.match(r"\s+/\*(\w+)\*/\s+(.*?)\s*;", line):
                places, fresh = fresh or places, []
                function[int(match[1], 16)] = (match[2], places)
        return functions

    def sample_everywhere(self, cubin, functions, environment=None):
        records = [record(made_up.REASON, "II", 1, 0, tail="smsp__pcsamp_warps_issue_stalled_wait"),
                   record(made_up.SETUP, "4I", 0, 1, 10, 0), record(made_up.CUBIN, "Q", 9, tail=cubin.read_bytes()),
                   record(made_up.BATCH, "QQQ4I", 0, 0, 0, 1, 0, 0, 0)]
        for number, (name, offsets) in enumerate(functions.items(), 1):
            records.append(record(made_up.FUNCTION, "QII", 9, number, 0, tail=name))
            records += [record(made_up.PC, "5I", 1, number, offset, 0, 1) for offset in offsets]
        report = self.interpret("gpu-stalls", *records, environment=environment)
        return report, self.rows("instruction")

    def test_text_and_inlined_lines_equal_nvdisasms(self):
        for cubin in CUBINS.glob("inlined.*.cubin"):
            functions = self.oracle(cubin)
            _, sites = self.sample_everywhere(cubin, functions)
            self.assertEqual(len(sites), sum(map(len, functions.values())))
            self.assertTrue(any(len(places) == 4 for _, places in functions["first"].values()))
            for site in sites:
                text, places = functions[site["owner"]][site["position"]]
                own = [f"{file}:{line}" for file, line in places if file.endswith("inlined.cu")]
                self.assertEqual(", ".join(filter(None, [f"{site['file']}:{site['line']}", site.get("inlined_at")])), ", ".join(own))
                if "`" not in text:
                    self.assertEqual(site["name"], text)
                elif "BRA" in text:
                    self.assertIn(int(site["name"].split()[-1], 16), functions[site["owner"]])

    def test_lines_need_no_nvdisasm(self):
        cubin = CUBINS / "inlined.90.cubin"
        report, sites = self.sample_everywhere(cubin, self.oracle(cubin), {**os.environ, "NVDISASM": "/absent"})
        self.assertIn(4, {site["line"] for site in sites})
        self.assertIn("nvdisasm was not found", report["findings"][-1]["text"])


if __name__ == "__main__":
    harness.main()
