"""The manual's pages, and the commands in their code blocks and in the help.

A `sh` block holds commands. In a `console` block they follow "$ ", with their output below. A `python` block that starts
with an import is a program. No other block is run.
"""

import functools
import re
import shlex
import subprocess
from dataclasses import dataclass, field

import harness

PAGES = [harness.ROOT / "README.md", *sorted(harness.ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


@dataclass(eq=False)
class Command:
    page: str
    line: int
    text: str
    shown: list = field(default_factory=list)

    @property
    def words(self):
        return shlex.split(self.text, comments=True)

    @property
    def code(self):
        """Without its comment."""
        return " ".join(self.words)


def blocks(page):
    """Each block's language, the number of its first line, and its text."""
    text = page.read_text()
    return [(match[1], text.count("\n", 0, match.start(2)) + 1, match[2]) for match in FENCED.finditer(text)]


def first_block(name, language):
    return next(text for kind, _, text in blocks(harness.ROOT / "docs" / name) if kind == language)


def commands_in(page, language, start, text):
    if language == "python" and text.startswith("import"):
        return [Command(page.stem, start, f"python3 -c {shlex.quote(text)}")]
    commands = []
    for number, line in enumerate(text.splitlines() if language in ("sh", "console") else [], start):
        if commands and commands[-1].text.endswith("\\"):
            commands[-1].text = commands[-1].text[:-1] + line
        elif language == "console" and not line.startswith("$ "):
            commands[-1].shown.append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            commands.append(Command(page.stem, number, line.strip().removeprefix("$ ")))
    return commands


@functools.cache
def help_page(*words):
    return subprocess.run([harness.MEMLENS, *words, "--help"], capture_output=True, text=True, check=True).stdout


def verbs():
    return re.findall(r"^  ([a-z]+)  +\S", help_page(), re.M)


def sessions():
    """Lists of commands that share a folder: all of a tutorial's or the README's, and elsewhere those of one block."""
    for verb in verbs():
        yield [Command(f"help-{verb}", 1, help_page(verb).split("Example:")[1].strip())]
    for page in PAGES:
        by_block = [commands for block in blocks(page) if (commands := commands_in(page, *block))]
        is_a_story = page.stem == "README" or page.stem.startswith("tutorial")
        yield from [sum(by_block, [])] if is_a_story and by_block else by_block
