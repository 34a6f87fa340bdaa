"""What the importers' tests share."""

import json

from harness import SHARED, Case


class ImportCase(Case):
    def load(self, content, *options, name="input", **more):
        """Imports text or bytes into run.mlens."""
        (self.dir / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.memlens("import", "-f", "-o", "run.mlens", name, *options, **more)

    def exported(self, run="run.mlens"):
        """The whole run, with its series by name and its totals and facts at the top."""
        found = json.loads(self.memlens("export", run, "--format", "json").stdout)
        found["series"] = {series["name"]: series for series in found["series"]}
        return {**found, "totals": found["tables"]["run"][0], "facts": self.report(run)["facts"]}

    def read(self, content, *options):
        self.load(content, *options)
        return self.exported()

    def sample(self, folder, name, *options):
        """Imports an outside sample. Returns the run and the expected values, which the test must use up."""
        self.memlens("import", "-f", "-o", "run.mlens", SHARED / "samples" / folder / name, *options)
        return self.exported(), json.loads((SHARED / "samples" / folder / "expected.json").read_text())[name]


def named(rows):
    return {row["name"]: row for row in rows}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protobuf's encoding of (number, integer or bytes) pairs."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def framed(messages):
    return b"".join(len(one).to_bytes(4, "little") + one for one in messages)
