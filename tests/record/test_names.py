"""Names that are awkward for a shell, a terminal, a spreadsheet or a page stay names in every output."""

import csv
import html.parser
import io
import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree

import harness
import mishaps

NAMES = [b"two words 'a' \"b\" $(touch made) `touch made`; \\", b"<script>alert(1)<!-- &amp; ]]> %s%n", b"=1+1,2",
         b"line\nbreak\r\t\x1b[2J\x01", b"bad \xff\xc3", "\u4e16\u754c \u05e9\u05dc\u05d5\u05dd \U0001f600 \ufffe".encode()]


def stored(name):
    return name.decode(errors="replace")


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)


class Names(mishaps.Case):
    def output(self, *args, status=0):
        """The bytes are decoded strictly, and messages may hold nothing that drives a terminal."""
        done = subprocess.run([harness.MEMLENS, *args], cwd=self.dir, capture_output=True, timeout=300)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotRegex(done.stderr.decode(), "[\0-\t\v-\x1f]")
        return done.stdout.decode()

    def check_outputs(self, run, kind, metric, names):
        """Each of the names is that of a row of this kind."""
        names = sorted(map(stored, names))
        key = "processes" if kind == "process" else kind + "s"
        rows = json.loads(self.output("report", run, "--by", kind, "--format", "json"))[key]
        self.assertLessEqual(set(names), {row["name"] for row in rows})
        for verb in ("report", "export"):
            cells = {cell for row in csv.reader(io.StringIO(self.output(verb, run, "--by", kind, "--format", "csv"), newline="")) for cell in row}
            self.assertLessEqual({"'" + name if name[0] == "=" else name for name in names}, cells)
        for command in (["report", run], ["report", run, "--by", kind], ["report", run, run], ["diff", run, run], ["export", run, "--list"]):
            self.assertNotRegex(self.output(*command), "[\0-\t\v-\x1f]")
        for command in (["export", run, "--format", "json"], ["export", run, "--format", "perfetto"], ["diff", run, run, "--format", "json"],
                        ["report", run, run, "--format", "json"]):
            json.loads(self.output(*command))
        self.assertEqual(Tags(self.output("report", run, "--format", "html")).tags.count("script"), 2)
        for figure in ("a.svg", "a.pdf", "a.csv"):
            self.output("plot", run, "--by", kind, "--metric", metric, "-o", figure)
        xml.etree.ElementTree.parse(self.dir / "a.svg")
        self.assertFalse((self.dir / "made").exists())

    def test_programs_their_arguments_and_their_runs(self):
        for name in NAMES:
            with self.subTest(name):
                program = b"./" + name
                shutil.copy("/bin/true", os.path.join(bytes(self.dir), name))
                self.output("record", "-p", "cpu-memory", program, name)
                self.check_outputs(program + b".mlens", "process", "reads", [name])
                command = json.loads(self.output("report", program + b".mlens", "--format", "json"))["facts"]["command"]
                words = subprocess.run(["bash", "-c", f"printf '%s/' {command}"], cwd=self.dir, capture_output=True).stdout
                self.assertEqual(words, program + b"/" + name + b"/")

    def drawn(self, title):
        self.output("import", mishaps.SAMPLE, "-fo", "a.mlens")
        (self.dir / "figure.json").write_text(json.dumps({"title": f"a {title} b", "subplots": [{"metric": "IPC"}]}))
        self.output("plot", "a.mlens", "--figure", "figure.json", "-o", "a.png")
        return (self.dir / "a.png").read_bytes()

    def test_a_figure_draws_letters_that_its_own_font_lacks(self):
        """As boxes, the two Armenian titles would look the same."""
        if not (shutil.which("fc-list") and subprocess.check_output(["fc-list", ":charset=531 532:outline=true"])):
            self.skipTest("this machine has no Armenian font")
        self.assertNotEqual(self.drawn("\u0531"), self.drawn("\u0532"))

    def test_a_figure_draws_hebrew_and_arabic_from_right_to_left(self):
        """Between U+202D and U+202C, letters are drawn as they stand. U+FE91 and U+FE90 are the first and last forms of beh."""
        self.assertNotEqual(self.drawn("\u05d0\u05d1"), self.drawn("\u202d\u05d0\u05d1\u202c"))
        self.assertEqual(self.drawn("\u05d0\u05d1"), self.drawn("\u202d\u05d1\u05d0\u202c"))
        self.assertEqual(self.drawn("\u0628\u0628"), self.drawn("\u202d\ufe90\ufe91\u202c"))

    def test_the_printed_command_reads_the_records_of_any_run(self):
        for name in NAMES:
            run = b"./" + name.replace(b"%", b"")
            self.output("record", "-q", "-p", "cpu-memory", "--trace", "--keep-records", "-o", run, "true")
            self.assertEqual(self.output("trace", run, "--top", "1").count("\n"), 2)
            os.unlink(os.path.join(bytes(self.dir), run))
            message = subprocess.run([harness.MEMLENS, "record", "-o", run, "true"], cwd=self.dir, capture_output=True, text=True).stderr
            command = re.search("`memlens (import .*)` reads", message)[1]
            subprocess.run(["bash", "-c", f'"$0" {command} -fo rescued.mlens', harness.MEMLENS], cwd=self.dir, check=True, capture_output=True)
        self.assertFalse((self.dir / "made").exists())

    def test_functions_and_source_files(self):
        def quoted(name):
            return '"' + "".join(f"\\{byte:03o}" for byte in name) + '"'

        body = "".join(f".file {n + 1} {quoted(name)}\n.type f{n}, @function\nf{n}: .loc {n + 1} 1\nmov (%rsp), %rax\n.size f{n}, . - f{n}\n"
                       for n, name in enumerate(NAMES))
        (self.dir / "a.s").write_text(f".globl _start\n_start:\n{body}mov $231, %eax\nxor %edi, %edi\nsyscall\n")
        renames = [b"--redefine-sym=f%d=%s" % pair for pair in enumerate(NAMES)]
        for command in (["as", "a.s", "-o", "a.o"], ["ld", "a.o", "-o", "a"], ["objcopy", *renames, "a"]):
            subprocess.run(command, cwd=self.dir, check=True)
        for name in NAMES:
            (self.dir / os.fsdecode(name)).write_bytes(b"</script>" + name)
        self.output("record", "-p", "cpu-memory", "--embed-source", "-o", "a.mlens", "./a")
        self.check_outputs("a.mlens", "function", "reads", NAMES)
        self.check_outputs("a.mlens", "line", "reads", [])
        for name in NAMES:
            self.output("plot", "a.mlens", "--file", stored(name), "--metric", "reads", "-o", "a.png")

    @mishaps.needs_mock
    def test_kernels_and_ranges(self):
        self.start_on_mock_gpu(self.dir / "records", *(word for name in NAMES for word in (b"[" + name, name, "]"))).wait()
        self.output("import", "records", "-o", "a.mlens")
        self.output("merge", "a.mlens", shutil.copy(self.dir / "a.mlens", self.dir / os.fsdecode(NAMES[3])), "-o", "both.mlens")
        for run, kind in (("a.mlens", "kernel"), ("both.mlens", "range")):
            self.check_outputs(run, kind, "launches", NAMES)
        self.output("plot", "both.mlens", "--metric", "timeline", "-o", "a.svg")
        xml.etree.ElementTree.parse(self.dir / "a.svg")


if __name__ == "__main__":
    harness.main()
