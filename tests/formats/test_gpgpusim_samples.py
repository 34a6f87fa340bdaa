"""Real logs against the values that a separate reader computed from them."""

import json
from pathlib import Path

from harness import SHARED, Case, main, needs_samples

OWN = Path(__file__).parent / "samples" / "histo"
AS_PRINTED = {"gpucompletedthreads", "globalcyclecount", "globalinsncount"}


class Samples(Case):
    def series(self, metric, run="all.mlens"):
        [series] = json.loads(self.memlens("export", run, "--format", "json", "-m", metric).stdout)["series"]
        series["x"] = [sample[0] for sample in series["samples"]]
        series["values"] = [sample[1:] for sample in series["samples"]]
        return series

    def check_scalar(self, tag, expected, samples):
        series = self.series(tag)
        self.assertTrue(tag not in AS_PRINTED or series["metric"] == tag)
        values = [value for [value] in series["values"] if value is not None]
        self.assertEqual((len(values), samples - len(values)), (expected["length"], expected["first_sample"]))
        self.assertAlmostEqual(sum(values), expected["sum"], 3)
        self.assertEqual((max(values), values[-1]), (expected["max"], expected["last"]))

    def check_vector(self, tag, expected, samples):
        rows = self.series(tag)["values"]
        self.assertEqual((len(rows), len(rows[0])), (expected["length"], expected["units"]))
        self.assertAlmostEqual(sum(map(sum, rows)), expected["sum"], 3)
        self.assertAlmostEqual(sum(row[0] for row in rows), expected["unit0_sum"], 3)
        self.assertAlmostEqual(sum(rows[-1]), expected["last_total"], 3)
        self.assertEqual((max(map(max, rows)), rows[-1][0]), (expected["max"], expected["last_unit0"]))

    def check_channel(self, tag, expected, samples):
        rows = self.series(tag)["values"]
        self.assertEqual((len(rows), rows[-1]), (expected["length"], expected["last"]))
        self.assertEqual([sum(column) for column in zip(*rows)], expected["channel_sums"])

    def check_bank(self, tag, expected, samples):
        series = self.series(tag)
        names = [f"{channel}.{bank}" for channel in range(expected["channels"]) for bank in range(expected["banks"])]
        self.assertEqual((series["rows"], len(series["values"])), (names, expected["length"]))
        self.assertEqual(sum(map(sum, series["values"])), expected["sum"])
        last, banks, top = series["values"][-1], expected["banks"], expected["last_top"]
        self.assertEqual([sum(last[at : at + banks]) for at in range(0, len(last), banks)], expected["last_by_channel"])
        self.assertEqual((max(last), last[top["channel"] * banks + top["bank"]]), (top["value"], top["value"]))

    def check_stacked(self, tag, expected, samples):
        series = self.series(tag)
        self.assertEqual((series["layout"], len(series["values"])), ("stacked", expected["length"]))
        self.assertEqual([sum(column) for column in zip(*series["values"])], expected["component_sums"])
        self.assertEqual(series["values"][-1], expected["last"])

    def row_sums(self, metric):
        series = self.series(metric)
        return dict(zip(series["rows"], map(sum, zip(*series["values"]))))

    def check_cflog(self, expected, numbered):
        cores = self.row_sums("CFLOG_core")
        self.assertEqual((len(cores), cores["0"]), (expected["cores"], expected["core0_total"]))
        lines = {int(name.split(":")[-1]): weight for name, weight in self.row_sums("CFLOG").items()}
        self.assertEqual((sum(cores.values()), sum(lines.values())), (expected["total"], expected["total"]))
        self.assertEqual(len(lines), expected["distinct_ptx_lines"])
        self.assertEqual(sorted(lines.values(), reverse=True)[:3], [weight for _, weight in expected["top_ptx_lines"]])
        self.assertEqual([[line, lines[line]] for line, _ in expected["top_ptx_lines"]], expected["top_ptx_lines"])
        if "by_source_line" in expected:
            sums = self.row_sums("CFLOG_source")
            self.assertEqual({numbered(name): weight for name, weight in sums.items()}, expected["by_source_line"])

    def check_lines(self, expected, numbered):
        columns = expected["columns"]
        report = self.report("all.mlens", "--by", "instruction")
        sites = [site for site in report["instructions"] if "count" in site]
        self.assertEqual((len(sites), {site["ptx_file"] for site in sites}), (expected["rows"], {expected["ptx"]}))
        self.assertEqual([report["totals"][column] for column in columns], expected["column_sums"])

        def combined(line):
            return [line["max" if column == "count" else "sum"][at] for at, column in enumerate(columns)]

        def table(kind):
            rows = self.report("all.mlens", "--by", kind)[kind + "s"]
            return {numbered(row["name"]): [row[column] for column in columns] for row in rows if "count" in row}

        self.assertEqual(table("line"), {key: combined(line) for key, line in expected["by_source_line"].items()})
        for key, line in expected["by_source_line"].items():
            own = [[site[c] for c in columns] for site in sites if numbered(f"{site['file']}:{site['line']}") == key]
            self.assertEqual(len(own), line["ptx_rows"])
            self.assertEqual([[f(column) for column in zip(*own)] for f in (sum, max)], [line["sum"], line["max"]])
        for key, line in expected.get("by_call_site_where_different", {}).items():
            self.assertEqual(table("call_site")[key], combined(line))

    def check_kernels(self, folder, expected):
        self.memlens("import", "-f", "-o", "log.mlens", next(folder.glob("*.gz")))
        instructions = self.series("globalInsn", "log.mlens")
        self.assertEqual(instructions["x"][0], expected["sample_interval"])
        self.assertEqual(
            instructions["samples"][-1], [expected["stitched_last_cycle"], expected["instructions_at_last_sample"]]
        )
        report = self.report("log.mlens", "--by", "launch")
        self.assertEqual(report["complete"], not expected["truncated"])
        self.assertEqual(
            [launch["start"] // expected["sample_interval"] for launch in report["launches"]],
            expected["kernel_first_sample"],
        )
        self.assertEqual(
            sum(launch["instructions"] for launch in report["launches"]), expected["instructions_at_last_sample"]
        )
        if (folder / "stdout.txt").exists():
            report, printed = self.report("all.mlens", "--by", "launch"), expected["simulator_printed"]
            self.assertTrue(report["complete"])
            self.assertEqual([launch["cycles"] for launch in report["launches"]], printed["kernel_cycles"])
            self.assertEqual([launch["instructions"] for launch in report["launches"]], printed["kernel_instructions"])

    def check_folder(self, folder):
        expected = json.loads((folder / "expected.json").read_text())
        self.memlens("import", "-f", "-o", "all.mlens", folder)
        directives = [line.split() for ptx in folder.glob("*.ptx") for line in ptx.read_text().splitlines()]
        numbers = {words[2].strip('",'): words[1] for words in directives if words[:1] == [".file"]}

        def numbered(name):
            path, line = name.rsplit(":", 1)
            return f"{numbers[path]}:{line}"

        for layout in "scalar", "vector", "channel", "bank", "stacked":
            for tag, values in expected[layout].items():
                with self.subTest(folder=folder.name, tag=tag):
                    getattr(self, "check_" + layout)(tag, values, expected["samples"])
        with self.subTest(folder=folder.name):
            self.check_cflog(expected["cflog"], numbered)
            self.check_kernels(folder, expected)
            if "line_stats" in expected:
                self.check_lines(expected["line_stats"], numbered)

    def test_own_sample(self):
        self.check_folder(OWN)

    def test_stdout_gives_true_cycles_and_names(self):
        self.memlens("import", "-o", "all.mlens", OWN)
        # The third launch starts at 5809 + 472, after one too short for a sample.
        self.assertEqual(self.series("IPC")["x"], [1000, 2000, 3000, 4000, 5000, 7281, 8281])
        kernels = {kernel["name"].split("(")[0]: kernel for kernel in self.report("all.mlens")["kernels"]}
        self.assertEqual((kernels["count_keys"]["launches"], kernels["clear_first"]["instructions"]), (2, 5))

    @needs_samples
    def test_every_version(self):
        folders = sorted(path.parent for path in (SHARED / "samples" / "gpgpu-sim").glob("*/expected.json"))
        self.assertTrue(folders)
        for folder in folders:
            self.check_folder(folder)

    @needs_samples
    def test_l2_counts_are_totals_in_some_versions_only(self):
        for name, kind in ("accelsim-fork-trace", "total"), ("v2.1-phases", "total"), ("v4.2-phases", "amount"):
            self.memlens("import", "-f", "-o", "all.mlens", SHARED / "samples" / "gpgpu-sim" / name)
            self.assertEqual(self.series("L2ReadHit")["kind"], kind)


if __name__ == "__main__":
    main()
