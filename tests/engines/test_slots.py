"""The sanitizer engine's slots on every family of GPUs, against nvdisasm."""

import collections
import os
import re
import subprocess
import unittest

import harness

BUILT = harness.PREFIX / "tests/engines"
CUBINS = sorted(BUILT.glob("kinds.*.cubin"))
ONE_SPACE = {"LDG", "STG", "LDS", "STS", "LDL", "STL", "LDSM", "STSM", "ATOMG", "ATOMS", "RED", "REDG"}
SEVERAL_SPACES = {"LD", "ST", "ATOM", "LDGSTS", "UBLKCP"}


def planned(cubin, kernel):
    done = subprocess.run([BUILT / "list_slots", cubin, kernel], capture_output=True, text=True, check=True)
    return [tuple(line.split()) for line in done.stdout.splitlines()]


def instructions(cubin):
    """Each as its function, offset and mnemonic."""
    text = subprocess.check_output([os.environ["NVDISASM"], "-c", cubin], text=True)
    for function, code in re.findall(r"^\.text\.(\w+):$(.*?)(?=^\.text\.|\Z)", text, re.M | re.S):
        for offset, mnemonic in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?(\w+)", code):
            yield function, str(int(offset, 16)), mnemonic


@unittest.skipUnless(CUBINS and os.environ.get("NVDISASM"), "needs nvcc and nvdisasm")
class Slots(unittest.TestCase):
    def test_every_access_has_a_slot_for_each_space_that_it_can_reach(self):
        for cubin in CUBINS:
            with self.subTest(cubin=cubin.name):
                slots, met = collections.Counter(planned(cubin, "visible")), set()
                for function, offset, mnemonic in instructions(cubin):
                    if function not in ("invisible", "spilling") and mnemonic in ONE_SPACE | SEVERAL_SPACES:
                        self.assertGreaterEqual(slots["slot", function, offset], 3 if mnemonic in SEVERAL_SPACES else 1, mnemonic)
                        met.add(mnemonic)
                self.assertLessEqual({"LDG", "LDL", "LDSM", "ATOMS", "ATOMG", "LD", "ATOM"}, met)
                self.assertEqual({line[0] for line in slots}, {"slot"})

    def test_what_has_no_callback_is_named(self):
        for cubin in CUBINS:
            with self.subTest(cubin=cubin.name):
                copies = {"UTMALDG", "UTMASTG", "UTMAREDG"} if int(cubin.suffixes[0][1:]) >= 90 else set()
                unseen = {line[1] for line in planned(cubin, "invisible") if line[0] == "unseen"}
                self.assertEqual(unseen, {"TLD", "SUST"} | copies)

    def test_spills_are_named(self):
        for cubin in CUBINS:
            with self.subTest(cubin=cubin.name):
                self.assertIn(("unseen", "register-spilling", "LDL", "and", "STL"), planned(cubin, "spilling"))


if __name__ == "__main__":
    harness.main()
