"""What the importers' tests share."""

import json
import random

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

    def survives_mutation(self, content, rounds=40):
        """Seeded damage must end in a run or a message, never a crash."""
        original = content if isinstance(content, bytes) else content.encode()
        self.load(original)
        rng = random.Random(len(original))
        pieces = [
            b"",
            b"\n",
            b",",
            b'"',
            b"-1",
            b"1e300",
            b"99999999999999999999",
            b" ",
            b"\0",
            b"\xff",
            b"<",
            b"(",
            b"|",
        ]
        for _ in range(rounds):
            damaged = original[: rng.choice([len(original), rng.randrange(1, len(original))])]
            for _ in range(rng.randrange(4)):
                at = rng.randrange(len(damaged) + 1)
                damaged = damaged[:at] + rng.choice(pieces) + damaged[at + rng.randrange(3) :]
            done = self.load(damaged, status=None, errors="replace")
            self.assertIn(done.returncode, (0, 1), damaged)
            self.assertTrue(all(line.startswith("memlens: ") for line in done.stderr.split("\n") if line), done.stderr)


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
