"""The text report, as someone at a terminal reads it."""

import re

import harness
import sampled

TRACE = "address,op,size\n" + "".join(f"{line * 64:#x},R,8\n" for line in [*range(4096)] * 2)


class Text(harness.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "scan.csv").write_text(TRACE)

    def text(self, *options, columns=""):
        return self.memlens("report", "scan.mlens", *options, env={"COLUMNS": str(columns)}).stdout

    def machines(self):
        sizes = [f"--config=haswell:perf_model/l2_cache/cache_size={size}" for size in (512, 64, 128)]
        self.memlens("import", "scan.csv", *sizes)

    def test_totals_by_name_family_and_pattern(self):
        self.memlens("import", "scan.csv")
        self.assertEqual(self.text("-m", "reads").split("\n\n")[1].split(), ["reads", "8,192"])
        # Two scans of 256 KiB: only a cache that holds all of it has the second one's hits.
        curve = dict(re.findall(r"lru_miss_ratios\.(\d+) +(\S+)", self.text("-m", "lru_miss_ratios")))
        self.assertEqual((curve["131072"], curve["262144"]), ("1", "0.5"))
        self.assertIn("256.00 KiB: 0.5", self.text())
        self.assertEqual(self.text("-m", "read_b*", "--format", "csv").split()[0], "name,read_bytes")
        self.assertIn("did you mean reads?", self.memlens("report", "scan.mlens", "-m", "reeds", status=1).stderr)

    def test_the_output_files_name_gives_the_format(self):
        self.memlens("import", "scan.csv")
        for name, start in {"a.html": "<!doctype", "a.JSON": "{", "a.csv": "name,", "a.txt": self.text()}.items():
            self.assertEqual(self.memlens("report", "scan.mlens", "-o", name).stdout, "")
            self.assertTrue((self.dir / name).read_text().startswith(start), name)
        self.memlens("export", "scan.mlens", "--by", "run", "-o", "b.json")
        self.assertTrue((self.dir / "b.json").read_text().startswith("{"))
        self.assertIn("is a run file", self.memlens("report", "scan.mlens", "-o", "scan.mlens", status=1).stderr)
        self.memlens("report", "scan.mlens", "--by", "nothing", "-o", "c.txt", status=1)
        self.assertEqual(list(self.dir.glob("c.*")), [])

    def test_a_heading_is_a_name_that_options_take(self):
        self.memlens("import", "-o", "scan.mlens", sampled.unpack("memory-objects", self.dir))
        table = self.text("--by", "kernel")
        headings = table.splitlines()[2].split()[1:]
        self.assertIn("read_bytes", headings)
        self.assertEqual(self.text("--by", "kernel", *(f"--metric={name}" for name in headings)), table)
        self.memlens("plot", "scan.mlens", "--by", "kernel", "-m", "read_bytes", "-o", "a.csv")

        self.memlens("import", "-o", "other.mlens", sampled.unpack("memory-trace", self.dir / "other"))
        for verb in "diff", "report":
            short, whole = (self.memlens(verb, "scan.mlens", "other.mlens", "--by", "kernel", "-m", name).stdout
                            for name in ("read_bytes", "global.read_bytes"))
            self.assertEqual(short, whole)
            self.assertIn("2.00 MiB", short)
        self.assertIn("write_bytes", self.memlens("report", "scan.mlens", "other.mlens", "-m", "*e_bytes").stdout)

    def test_machines_and_levels_keep_their_order(self):
        self.machines()
        rows = re.findall(r"^haswell:cache_size=(\d+) +(\S+)$", self.text("--by", "config", "-m", "l2.read_misses"), re.M)
        self.assertEqual(rows, [("512", "4,096"), ("64", "8,192"), ("128", "8,192")])
        self.assertEqual(re.findall(r"=512 (\w+)", self.text("--by", "level"))[-4:], ["l1d", "l2", "l3", "dram"])
        self.assertIn("those of the first machine, haswell:cache_size=512", self.text())

    def test_a_narrow_terminal_gets_every_cell(self):
        self.machines()
        narrow = self.text(columns=72)
        self.assertLessEqual(max(len(line) for line in narrow.splitlines() if "memlens" not in line), 72)
        self.assertEqual(set(narrow.split()), set(self.text().split()))


if __name__ == "__main__":
    harness.main()
