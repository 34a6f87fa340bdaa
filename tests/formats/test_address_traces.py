"""Address traces from other tools."""

import json
import random

from harness import main
from importing import ImportCase, framed, message

# Lines A B C A, and then C and D with one access: four lines, and two reuses at distances 2 and 1.
ACCESSES = [(0x1000, "R", 8), (0x20A0, "W", 4), (0x30B0, "R", 8), (0x1008, "R", 8), (0x30BC, "W", 8)]
WORDS = {"R": "READ", "W": "WRITE"}


def rows(form):
    return "".join(
        form.format(time=i, address=a, op=op, word=WORDS[op], size=size) + "\n"
        for i, (a, op, size) in enumerate(ACCESSES)
    )


BARE = rows("{time},{address:#x},{op},{size}")
TABLE = "timestamp,thread_id,address,operation,access_size\n" + rows("{time},3,{address:x},{op},{size}")
EVENTS = [
    message((1, message((1, 99), (2, 3), (3, address), (4, int(op == "W")), (5, 1)))) for address, op, _ in ACCESSES
]


class Traces(ImportCase):
    def test_every_form_gives_the_same(self):
        decimal = "My trace\r\nSize;Addr;Op\r\n" + rows("{size};{address};{word}\r")
        saved_again = [rows('"{time}","{address:#x}","{op}","{size}"'), rows("{time}.0;{address:#x};{op};{size}.0;"),
                       f"```\n{BARE}```\n", "n/a" + BARE[1:]]
        expected = self.read(BARE)
        self.assertEqual(
            [expected["totals"][key] for key in ("reads", "writes", "write_bytes", "working_set_bytes")],
            [3, 2, 12, 256],
        )
        for content in rows("{time}  {address:x} {word} {size}"), TABLE, decimal, *saved_again:
            run = self.read(content)
            self.assertEqual((run["totals"], run["series"]), (expected["totals"], expected["series"]))

    def test_a_trace_without_sizes_has_no_bytes(self):
        table = "timestamp,thread_id,address,mem_op,hit_miss\r\n" + rows("{time},3,{address:#x},{word},MISS\r")
        for content in table, framed(EVENTS), b"".join(EVENTS):
            run = self.read(content)
            self.assertEqual(run["tables"]["thread"], [{"name": "thread 3", "reads": 3, "writes": 2}])
            self.assertEqual(run["totals"]["working_set_bytes"], 192)
            self.assertNotIn("read_bytes", run["totals"])

    def test_miss_ratios_match_an_lru_cache(self):
        rng = random.Random(3)
        addresses = [rng.randrange(1 << rng.randrange(8, 24)) for _ in range(5000)]
        run = self.read("address,op\n" + "".join(f"{address:#x},R\n" for address in addresses), "--line-size", 4096)
        curve = next(
            series for series in run["series"].values() if series["axis"] == "bytes" and series["kind"] == "level"
        )
        for size, ratio in curve["samples"][:: len(curve["samples"]) // 6]:
            cache, misses = [], 0
            for page in (address // 4096 for address in addresses):
                misses += page not in cache
                cache = ([page] + [other for other in cache if other != page])[: size // 4096]
            self.assertAlmostEqual(ratio, misses / len(addresses))
        heat = run["series"]["accesses"]
        self.assertLessEqual(len(heat["rows"]), 256)
        self.assertEqual(sum(sum(sample[1:]) for sample in heat["samples"]), len(addresses))
        self.assertEqual(
            sum(sample[1] for sample in heat["samples"]),
            sum(address < int(heat["rows"][1], 16) for address in addresses),
        )

    def test_simulation(self):
        # Twice through 64 KiB in each of two threads: too much for a 32 KiB L1, and little enough for L2.
        accesses = [(thread, thread * 2**30 + line * 64) for line in 2 * list(range(1024)) for thread in (1, 2)]
        trace = "thread,address,op\n" + "".join(f"{thread},{address:#x},R\n" for thread, address in accesses)
        run = self.read(trace, "--config", "gainestown", "--set", "general/total_cores=2")
        levels = {level["name"]: (level["reads"], level.get("read_misses")) for level in run["tables"]["level"]}
        self.assertEqual(levels, {"l1d": (4096, 4096), "l2": (4096, 2048), "l3": (2048, 2048), "dram": (2048, None)})
        self.assertEqual([core["reads"] for core in run["tables"]["core"]], [2048, 2048])
        self.assertEqual(run["totals"].keys() & {"instructions", "read_bytes", "simulated_time_ns"}, set())

    def test_pattern_files_describe_the_first_of_several_machines(self):
        self.load(BARE, "--config", "gainestown", "--config", "skylake")
        pattern, *idle = json.loads(self.memlens("export", "run.mlens", "--format", "memsys").stdout)
        self.assertEqual([(core["benchmark_name"], core["total_reads"]) for core in idle[:1]], [("core_1", 0)])
        self.assertEqual([pattern[key] for key in ("benchmark_name", "total_reads", "load_misses")], ["core_0", 3, 2])

    def test_errors_name_the_line(self):
        self.assertIn("input:7: '1.4E+14' is not an address", self.load(TABLE + "9,3,1.4E+14,R,8\n", status=1).stderr)
        self.assertIn("input:6: 'X' is not an operation", self.load(BARE + "9,0x10,X,8\n", status=1).stderr)

    def test_a_cut_trace_keeps_its_whole_accesses(self):
        for content in framed(EVENTS)[:-2], TABLE[:-7], BARE[:-7]:
            self.assertIn("cut", self.load(content).stderr)
            self.assertEqual(self.exported()["totals"]["writes"], 1)


if __name__ == "__main__":
    main()
