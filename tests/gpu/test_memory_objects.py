"""gpu-memory's objects and heat map on real hardware. Every expected value is worked out from objects.cu."""

import re
import sys

import hardware
import harness
from objects import MIB, Objects

SOURCE = "tests/gpu/memory/objects.cu"
LINES = {match[1]: number for number, line in enumerate((harness.ROOT / SOURCE).read_text().splitlines(), 1)
         if (match := re.search(r"; +// (.+)", line))}


@hardware.needs_gpu
class Recorded(Objects):
    def record(self, *cases, options=(), flags=("-g",), complete=True, status=0):
        program = hardware.build(SOURCE, "-lcuda", *flags)
        self.memlens("record", "-fo", "run.mlens", *options, "--", program, *cases, status=status)
        self.load(complete)

    def at(self, *names):
        return [row for name in names for row in self.objects if row.get("line") == LINES[name]]

    def test_uses_and_findings(self):
        self.record("uses")
        self.check_uses(*self.at("input", "output", "unused", "left", "right"))
        self.assertRegex(self.at("input")[0]["name"], rf"^uses.* \(objects\.cu:{LINES['input']}\)$")
        found = [re.search(r"^(\w+).*objects\.cu:(\d+): .* touched (\S+ MiB)", text).groups() for text in self.findings]
        self.assertEqual(found, [("Partly", str(LINES["input"]), "8.00 MiB"), ("Unused", str(LINES["unused"]), "3.00 MiB"),
                                 ("Partly", str(LINES["output"]), "1.00 MiB")])

    def test_a_site_with_no_line_has_its_function(self):
        self.record("uses", flags=())
        self.check_uses(*self.objects)
        self.assertRegex(self.findings[0], r"at uses.* \(objects\+0x\w+\) \(no line: build with -g\)")

    def test_each_life_is_an_object(self):
        self.record("uses", "lives")
        self.check_lives(*self.at("life"))

    def test_copies_and_memsets(self):
        self.record("copies", "volume")
        self.check_copies(*self.at("pinned", "copied", "set", "pitched", "registered", "volume"))

    def test_copies_in_a_graph_count_when_it_runs(self):
        self.record("uses", "graph")
        self.check_graph(*self.at("graph source", "graph target", "only captured"))

    def test_managed_mapped_and_variables(self):
        self.record("kinds")
        managed, low, high = self.at("managed", "mapped")
        self.expect(managed, MIB, 1024, 0, 1024, memory="managed")
        self.expect(low, 2 * MIB, MIB, 0, MIB, memory="mapped")
        self.expect(high, 2 * MIB, 2 * MIB, 0, 2 * MIB)
        self.expect(self.variables["table"], 4096, 1024, 1024, 32, memory="variable", read_by="look_up", written_by="(copy)")
        self.expect(self.variables["spare"], MIB, 0, 0, 0)
        self.assertNotIn("factor", self.variables)
        self.assertIn("Unused allocation in the variable spare", str(self.result["findings"]))

    def test_a_stream_ordered_pool_is_no_waste(self):
        self.record("pool")
        self.check_pool(*self.objects)
        self.assertEqual(self.findings, [])

    def test_many_small_objects_on_several_threads(self):
        self.record("many")
        rows = [(row["working_set_bytes"], row["written_by"]) for row in self.at("many")]
        self.assertEqual((len(rows), set(rows)), (2400, {(1024, "fill")}))
        self.assertRegex("\n".join(self.findings), r"^Partly unused.* 2.34 MiB of 4.69 MiB, over 2400 allocations[^\n]*$")

    def test_objects_past_the_limit_are_a_gap_and_their_accesses_count(self):
        self.record("too-many", complete=False)
        self.assertIn("more than 131072 were live at once", str(self.result["gaps"]))
        self.assertEqual([row["written_working_set_bytes"] for row in self.at("first of too many")], [1024])
        self.assertEqual(self.result["totals"]["write_bytes"], 3072)

    def test_a_second_context_starts_afresh(self):
        self.record("uses", "reset", "uses")
        for life in (0, 1):
            self.check_uses(*self.at("input", "output", "unused", "left", "right")[life::2])

    def test_a_filter_leaves_untouched_bytes_unknown(self):
        self.record("uses", options=("--kernel", "fill"))
        self.expect(*self.at("right"), 1024, 1024, 0, 1024, untouched_bytes=None, use=None, written_by="fill")
        self.assertEqual(self.findings, [])

    def test_a_killed_program_keeps_its_objects(self):
        self.record("sweep", "killed", complete=False, status=128 + 9)
        self.expect(*self.at("swept"), 64 * MIB, 64 * MIB, 0, 64 * MIB, untouched_bytes=None, written_by="fill")

    def test_the_heat_map_follows_a_sweep(self):
        self.record("sweep")
        self.check_sweep(*self.at("swept"), self.heat())

    def check_framework(self, case, name):
        script = harness.ROOT / "tests/gpu/memory/frameworks.py"
        self.memlens("record", "-o", "run.mlens", "--", sys.executable, "-E", script, case)
        self.load()
        self.assertIn(name, [row["name"] for row in self.objects if row["use"] == "pool" and row["written_by"]])
        self.assertEqual(self.findings, [])

    @hardware.needs_module("torch")
    def test_pytorchs_pool(self):
        self.check_framework("matmul", "PyTorch pool")

    @hardware.needs_module("jax")
    def test_jaxs_pool(self):
        self.check_framework("jax", "JAX pool")

    @hardware.needs_module("cupy")
    def test_cupys_pool(self):
        self.check_framework("cupy", "CuPy pool")


if __name__ == "__main__":
    harness.main()
