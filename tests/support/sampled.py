"""What gpu-stalls, gpu-timeline and gpu-counters must say of tests/gpu/programs/sampled.cu.

The same checks run on a GPU (Live) and anywhere on records saved from one (Replayed). To save them again, run the GPU
tests with MEMLENS_SAVE_RECORDS naming a folder, and copy its files to tests/cupti/records.
"""

import csv
import io
import os
import tarfile
from pathlib import Path

import hardware
import harness

SOURCE = "tests/gpu/programs/sampled.cu"
SAVED = harness.ROOT / "tests" / "cupti" / "records"
ARRAY_BYTES = 4 << 26
MIB = 1 << 20
SECTOR_BYTES = 32
CHASE_LINE = 1 + next(n for n, line in enumerate((harness.ROOT / SOURCE).read_text().splitlines()) if "// the chase" in line)


def named(rows):
    """Rows by name, with a kernel's arguments left off."""
    return {row["name"].split("(")[0] or row["name"]: row for row in rows}


class Profiled(harness.Case):
    def rows(self, kind):
        return next(rows for key, rows in reversed(self.report("a.mlens", "--by", kind).items())
                    if key != "findings" and key.startswith(kind[:3]))

    def series(self, metric):
        text = self.memlens("export", "a.mlens", "--format", "csv", "--metric", metric).stdout
        return [(int(x), float(value)) for x, value in list(csv.reader(io.StringIO(text)))[1:] if value]

    def assert_near(self, value, expected, share):
        self.assertAlmostEqual(value, expected, delta=share * expected)


class Live(Profiled):
    def profile(self, program, *options, save=None, status=0):
        self.done = self.memlens("record", "-qf", "-p", self.profiler, "-o", "a.mlens", "--keep-records", *options, "--",
                                 hardware.build(SOURCE), *program.split(), status=status, timeout=60)
        records = (self.dir / "a.mlens.records").rename(self.dir / f"records{len(os.listdir(self.dir))}")
        if save:
            save_records(records, save)
        return self.report("a.mlens")


def save_records(records, name):
    if "MEMLENS_SAVE_RECORDS" in os.environ:
        with tarfile.open(Path(os.environ["MEMLENS_SAVE_RECORDS"], f"{name}.tar.xz"), "w:xz") as archive:
            archive.add(records, "records")


def unpack(name, folder):
    with tarfile.open(SAVED / f"{name}.tar.xz") as archive:
        archive.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return folder / "records"


class Replayed(Profiled):
    def profile(self, program, *options, save):
        self.memlens("import", "-o", "a.mlens", unpack(save, self.dir))
        return self.report("a.mlens")


class StallChecks:
    profiler = "gpu-stalls"

    def test_a_latency_bound_kernels_samples_land_on_its_line_and_reason(self):
        report = self.profile("latency", save="stalls-continuous")
        self.assertTrue(report["complete"], report["gaps"])
        chase = named(report["kernels"])["chase"]
        self.assertEqual((chase["launches"], chase["top_stall"]), (1, "long_scoreboard"))
        # A load from DRAM takes hundreds of cycles, and the rest of the loop about twenty.
        line = next(row for row in self.rows("line") if row["line"] == CHASE_LINE)
        self.assertGreater(line["stalls"]["long_scoreboard"], 0.85 * chase["samples"])
        self.assertRegex(report["findings"][0]["text"], rf"sampled.cu:{CHASE_LINE} \(chase\): .* long_scoreboard")

        total = report["totals"]["samples"]
        for rows in (report["stalls"], report["kernels"], self.rows("line"), self.rows("instruction")):
            self.assertEqual(sum(row["samples"] for row in rows), total)
        self.assertEqual(report["totals"]["dropped_samples"], 0)
        self.assertRegex(self.memlens("report", "a.mlens").stdout, r"long_scoreboard .*%  The warp was waiting .* access\.\n")
        self.assertNotIn("samples", named(report["ranges"])["chase"])

    def test_serialised_samples_go_to_their_launch_and_range(self):
        report = self.profile("latency", "--serialize", save="stalls-serialized")
        self.assertTrue(report["complete"], report["gaps"])
        kernels, ranges, launches = named(report["kernels"]), named(report["ranges"]), named(self.rows("launch"))
        for kernel, name in (("link_randomly", "link"), ("chase", "chase")):
            self.assertGreater(kernels[kernel]["samples"], 100)
            self.assertEqual(ranges[name]["stalls"], kernels[kernel]["stalls"])
            self.assertEqual(launches[kernel]["stalls"], kernels[kernel]["stalls"])


class TimelineChecks:
    profiler = "gpu-timeline"

    def test_dram_bytes_are_within_two_percent_of_the_arrays_streamed(self):
        report = self.profile("bandwidth 20", save="timeline")
        self.assertTrue(report["complete"], report["gaps"])
        for row in (report["totals"], named(report["kernels"])["triad"], named(report["ranges"])["stream"]):
            self.assert_near(row["dram_read_bytes"], 20 * 2 * ARRAY_BYTES, 0.02)
            self.assert_near(row["dram_write_bytes"], 20 * ARRAY_BYTES, 0.02)
        self.assert_near(sum(value for _, value in self.series("dram_read_bytes")), 20 * 2 * ARRAY_BYTES, 0.02)
        self.assertTrue(50 < named(report["kernels"])["triad"]["dram_peak_share"] < 100)

        # A launch in the middle reads two arrays and writes one. That holds only if samples and kernels share a clock.
        launches = self.rows("launch")
        for launch in launches[1:19]:
            error = abs(launch["dram_read_bytes"] + launch["dram_write_bytes"] - 3 * ARRAY_BYTES)
            self.assertLess(error, min(launch["dram_uncertainty_bytes"], 0.1 * 3 * ARRAY_BYTES) + 0.01 * ARRAY_BYTES)
        self.assert_near(launches[0]["dram_read_bytes"], 2 * ARRAY_BYTES, 0.05)
        tiny = launches[-1]
        self.assertGreater(tiny["dram_uncertainty_bytes"], 0.9 * (tiny["dram_read_bytes"] + tiny["dram_write_bytes"]))

        stream = named(self.rows("span"))["stream"]
        self.assertTrue(stream["start"] < launches[0]["start"] and launches[19]["stop"] < stream["stop"])
        self.assertEqual((launches[0]["grid"], launches[0]["block"]), ("262144x1x1", "256x1x1"))
        self.assertEqual({row["name"]: row["copied_bytes"] for row in report["transfers"]},
                         {"copy host to device": MIB, "copy device to host": MIB, "memset": 4 * MIB})
        self.assertEqual(named(report["ranges"])["tail"]["copied_bytes"], 6 * MIB)
        self.assertEqual([row["allocation_bytes"] for row in self.rows("object")].count(ARRAY_BYTES), 3)


class CounterChecks:
    profiler = "gpu-counters"
    L1_LOADS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"

    def test_each_launch_has_its_exact_sectors(self):
        report = self.profile("bandwidth 3", save="counters")
        self.assertTrue(report["complete"], report["gaps"])
        self.assertEqual(report["facts"]["passes"], "1")
        array = ARRAY_BYTES // SECTOR_BYTES
        self.assertEqual([row["counters"][self.L1_LOADS] for row in self.rows("launch")], [2 * array] * 3 + [4])
        ranges, levels = named(report["ranges"]), named(report["levels"])
        self.assertEqual((ranges["stream"]["counters"][self.L1_LOADS], ranges["tail"]["launches"]), (6 * array, 1))
        self.assertEqual((levels["l1"]["reads"], levels["l1"]["writes"]), (6 * array + 4, 3 * array + 4))
        self.assert_near(levels["dram"]["read_bytes"], 6 * ARRAY_BYTES, 0.02)

    def test_a_graph_is_measured_whole(self):
        report = self.profile("graph 3", save="counters-graph")
        self.assertTrue(report["complete"], report["gaps"])
        loads = [(row["name"][:5], row["counters"][self.L1_LOADS] * SECTOR_BYTES // ARRAY_BYTES) for row in self.rows("launch")]
        self.assertEqual(loads, [("triad", 2)] + [("(CUDA", 4)] * 3 + [("triad", 2)])
