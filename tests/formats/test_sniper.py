"""Sniper's results."""

import json
import sqlite3

from harness import SHARED, main, needs_samples
from importing import ImportCase, named

TABLE = """\
                        | Core 0 | Core 1
  Instructions          |    100 |     50
  Time (ns)             |   9000 |   9000
  Idle time (ns)        |     13 |   8000
Cache Summary           |        |
  Cache L2              |        |
    num cache accesses  |     40 |      0
    num cache misses    |     10 |      0
    miss rate           | 25.00% |   inf%
"""

LIST = 'Statistic,Value\r\nL2.loads,"[30, 5]"\r\nL2.workingset-size,N/A\r\n'


def write_database(path):
    with sqlite3.connect(path) as db:
        db.executescript("""
            CREATE TABLE `names` (nameid INTEGER, objectname TEXT, metricname TEXT);
            CREATE TABLE `prefixes` (prefixid INTEGER, prefixname TEXT);
            CREATE TABLE `values` (prefixid INTEGER, nameid INTEGER, core INTEGER, value INTEGER);
            INSERT INTO names VALUES (1, 'L2', 'loads'), (2, 'L2', 'load-misses'), (3, 'L2', 'stores'),
                (4, 'barrier', 'global_time');
            INSERT INTO prefixes VALUES (1, 'start'), (2, 'roi-begin'), (3, 'roi-end'), (4, 'stop');
            INSERT INTO `values` VALUES (2, 1, 0, 10), (3, 1, 0, 40), (3, 1, 1, 5), (4, 1, 0, 999), (3, 2, 0, 6),
                (3, 4, 0, 2000000000);""")
    db.close()


class Sniper(ImportCase):
    def database(self):
        (self.dir / "db").unlink(missing_ok=True)
        write_database(self.dir / "db")
        return (self.dir / "db").read_bytes()

    def test_the_table_gives_time_not_idle_time(self):
        run = self.read(TABLE)
        self.assertEqual((run["totals"]["simulated_time_ns"], run["totals"]["instructions"]), (9000, 150))
        self.assertEqual(run["tables"]["level"], [{"name": "l2", "accesses": 40, "misses": 10}])
        self.assertEqual([core["sniper"]["Cache L2"].get("miss rate") for core in run["tables"]["core"]], [25, None])

    def test_the_database_gives_the_region_of_interest(self):
        level = named(self.read(self.database())["tables"]["level"])["l2"]
        self.assertEqual((level["reads"], level["read_misses"], level["writes"]), (35, 6, 0))
        first, second = json.loads(self.memlens("export", "run.mlens", "--format", "memsys", "--level", "l2").stdout)
        self.assertEqual((first["benchmark_name"], first["load_hits"], first["load_misses"]), ("core_0", 24, 6))
        self.assertEqual((first["execution_time"], first["read_freq"], second["total_reads"]), (2e-6, 1.5e7, 5))
        self.assertIsNone(first["store_misses"])

    def look_up(self, run, name, key):
        if name.endswith(".cfg"):
            return float(run["facts"]["config." + key])
        cores = [core["sniper"] for core in run["tables"]["core"]]
        if key == "cores":
            return len(cores)
        if name.endswith("sim.out"):
            place, _, what = key.partition(" ")
            heading = cores[0].get("DRAM summary" if place == "dram" else "Cache " + place)
            return heading[f"num {'dram' if place == 'dram' else 'cache'} {what}"] if heading else cores[0][key]
        group, statistic = key.removeprefix("core 4 ").split(".")
        values = [core[group].get(statistic) for core in cores]
        return (
            values if key == "L2.loads" and name.endswith("stats.out") else values[4 if key.startswith("core 4") else 0]
        )

    @needs_samples
    def test_samples(self):
        folder = SHARED / "samples" / "sniper"
        for name, expected in json.loads((folder / "expected.json").read_text()).items():
            if name.startswith(("_", "config/")):
                continue
            path = folder / name
            self.memlens("import", "-f", "-o", "run.mlens", path.parent if path.suffix == ".cfg" else path)
            run = self.exported()
            for key, value in expected.items():
                with self.subTest(name=name, key=key):
                    self.assertEqual(self.look_up(run, name, key), value)

    @needs_samples
    def test_the_table_and_the_database_agree(self):
        for name in "stock-1core", "skylake-8core":
            table, database = (self.sample("sniper", f"{name}/{file}")[0] for file in ("sim.out", "sim.stats.sqlite3"))
            for metric in "instructions", "simulated_time_ns":
                self.assertEqual(table["totals"][metric], database["totals"][metric])
            level = named(database["tables"]["level"])["l2"]
            self.assertEqual(named(table["tables"]["level"])["l2"]["accesses"], level["reads"] + level["writes"])


if __name__ == "__main__":
    main()
