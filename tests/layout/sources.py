"""The project's C and CUDA, for the tests of its layout."""

import re

from harness import ROOT


def read(*folders):
    """Each file's text without its comments, by its path from the root."""
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*") if re.search(r"\.(c|h|cuh?|cpp|def|S)$", path.name)]
    return {path.relative_to(ROOT): re.sub(r"/\*\s.*?\*/", "", path.read_text(), flags=re.S) for path in paths}
