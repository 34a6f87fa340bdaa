"""Folders depend one way, in the order of docs/architecture.md."""

import graphlib
import re
import unittest
from pathlib import Path

import harness
import sources

TABLE = (harness.ROOT / "docs/architecture.md").read_text()
LISTED = [Path(name) for cell in re.findall(r"^\|[^|]*\|([^|]*)\|", TABLE, re.M) for name in re.findall(r"`(src/[\w/]+)`", cell)]


def includes():
    """Each file of src/, with each header that it takes from another folder there."""
    for path, text in sources.read("src").items():
        for name in re.findall(r'^\s*#\s*include "([^"]+)"', text, re.M):
            header = Path("src", name)
            if ".." in name or ((harness.ROOT / header).exists() and header.parent != path.parent):
                yield path, header


def rank(path):
    return next(LISTED.index(folder) for folder in path.parents if folder in LISTED)


class Layers(unittest.TestCase):
    maxDiff = None

    def test_the_table_has_every_top_folder_and_no_other(self):
        self.assertEqual([folder for folder in LISTED if not (harness.ROOT / folder).is_dir()], [])
        self.assertEqual({Path("src", folder.name) for folder in (harness.ROOT / "src").iterdir()} - set(LISTED), set())

    def test_no_folder_uses_one_that_is_listed_after_it(self):
        pairs = list(includes())
        self.assertGreater(len(pairs), len(LISTED))
        self.assertEqual([f"{path} includes {header}" for path, header in pairs if ".." in header.parts or rank(header) > rank(path)], [])

    def test_folders_that_go_with_one_parent_form_no_cycle(self):
        order = graphlib.TopologicalSorter()
        for path, header in includes():
            order.add(str(path.parent), str(header.parent))
        self.assertEqual(next(iter(order.static_order()))[:4], "src/")  # raises CycleError, which names the cycle


if __name__ == "__main__":
    harness.main()
