"""Made-up and damaged logs, and logs that grow."""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
import zlib
from pathlib import Path

from harness import MEMLENS, Case, main

OWN = Path(__file__).parent / "samples" / "histo"


def members():
    """The real log's samples, each a gzip member."""
    rest, found = (OWN / "visualizer.log.gz").read_bytes(), []
    while rest:
        inflater = zlib.decompressobj(wbits=31)
        inflater.decompress(rest)
        found.append(rest[: len(rest) - len(inflater.unused_data)])
        rest = inflater.unused_data
    return found


def sample(cycle, instructions=0, earlier=0, more=""):
    return (
        f"CFLog00: 0 0 \n{more}globalcyclecount: {cycle}\nglobalinsncount: {instructions}\n"
        f"globaltotinsncount: {earlier}\nSTmemlatdist: 0 10\n"
    )


class Log(Case):
    def load(self, content, *more, **options):
        (self.dir / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.memlens("import", "-f", "-o", "run.mlens", "log", *more, **options)

    def csv(self, metric):
        return self.memlens("export", "run.mlens", "--format", "csv", "--metric", metric).stdout.splitlines()

    def everything(self, run="run.mlens"):
        found = json.loads(self.memlens("export", run, "--format", "json").stdout)
        return {"tables": found["tables"], "series": {series["name"]: series for series in found["series"]}}

    def test_kernels_join_without_losing_instructions(self):
        self.load(sample(500, 1000) + sample(500, 50, earlier=1200) + sample(1000, 550, earlier=1200))
        self.assertEqual(self.csv("globalInsn"), ["cycles,globalInsn", "500,1000", "1000,1250", "1500,1750"])
        self.assertEqual(self.csv("ipc")[1:], ["500,2", "1000,0.5", "1500,1"])

    def test_a_second_simulation_in_one_log_is_named_and_left_out(self):
        first = sample(500, 1000) + sample(1000, 1500)
        for second in sample(500, 1000), first:
            self.assertIn("another simulation", self.load(first + second).stderr)
            self.assertEqual(self.csv("ipc")[1:], ["500,2", "1000,1"])

    def test_counters_run_on_over_a_wrap(self):
        printed = [(2**32 - 5, 2**31 - 1), (10, -(2**31) + 2)]
        self.load(
            "".join(sample(500 * (i + 1), more=f"shaderinsncount: {a} {b}\n") for i, (a, b) in enumerate(printed))
        )
        self.assertEqual(self.csv("shaderInsn")[2], f"1000,{2**32 + 10},{2**31 + 2}")

    def test_missing_values_are_not_zero(self):
        lines = ["averagemflatency: 7\n", "", "averagemflatency: -nan\n", "averagemflatency: 0\n"]
        self.load("".join(sample(500 * (i + 1), more=line) for i, line in enumerate(lines)))
        self.assertEqual(self.csv("averagemflatency")[1:], ["500,7", "1000,", "1500,", "2000,0"])

    def test_unknown_tags_need_no_configuration(self):
        more = "one: 1.5\nmany: 1 2 3\nby: 0 5\nby: 4 6\ntwo: 0 1 7\ntwo: 1 0 8\nfew: 9,1 3,2\nword: text\nIPC: 3\n"
        self.load(sample(500, more=more))
        self.assertEqual(self.csv("one"), ["cycles,one", "500,1.5"])
        self.assertEqual(self.csv("many"), ["cycles,0,1,2", "500,1,2,3"])
        self.assertEqual(self.csv("by"), ["cycles,0,4", "500,5,6"])
        self.assertEqual(self.csv("two"), ["cycles,0.1,1.0", "500,7,8"])
        self.assertEqual(self.csv("few"), ["cycles,3,9", "500,2,1"])
        self.assertEqual((self.csv("log_IPC")[1], self.csv("IPC")[1]), ("500,3", "500,0"))

    def test_variables_declare_layout_and_restart(self):
        log = sample(500, more="slots: 40\npair: 3 9\n") + sample(500, more="slots: 2\npair: 3 1\n")
        home = self.dir / ".gpgpu_sim" / "aerialvision"
        home.mkdir(parents=True)
        (home / "variables.txt").write_text(
            "# mine\r\n\r\nSlots, Scalar, 1, scalar, int\r\npair, vector, 0, index, int\r\n"
        )
        for more, options in ([home / "variables.txt"], {}), ([], {"env": {**os.environ, "HOME": str(self.dir)}}):
            self.load(log, *more, **options)
            self.assertEqual(self.csv("slots")[1:], ["500,40", "1000,42"])
            self.assertEqual(self.csv("pair"), ["cycles,3", "500,9", "1000,1"])
        (home / "variables.txt").write_text("a, scalar, 0, scalar, int\nb, vector, 0, sparse, int\n")
        self.assertIn("variables.txt:2: the plot 'vector'", self.load(log, home / "variables.txt", status=1).stderr)

    def test_ways_of_saving_give_the_same(self):
        self.load(b"".join(members()))
        expected = self.everything()
        text = gzip.decompress(b"".join(members()))
        crlf = b"\xef\xbb\xbfRun: 3\r\nmy notes\r\n\r\n" + text.replace(b"\n", b"\r\n\r\n")
        for content in text, gzip.compress(text), crlf, text.upper(), text.rstrip(b"\n"), text.replace(b" ", b"\t"):
            self.load(content)
            self.assertEqual(self.everything(), expected)

    def test_a_cut_keeps_the_whole_samples(self):
        whole = [sample(500 * (i + 1)) for i in range(3)]
        for cut in range(1, len(whole[2]), 7):
            done = self.load(whole[0] + whole[1] + whole[2][:cut])
            self.assertIn("the log stops after 2 whole samples, at cycle 1000", done.stderr)
        self.assertIn("no whole sample", self.load(whole[0][:-10], status=1).stderr)

    def test_damage_in_a_member_never_becomes_a_number(self):
        parts = members()
        self.load(b"".join(parts[:3]))
        expected = self.everything()["series"]
        for at in range(20, len(parts[3]), 211):
            damaged = bytearray(parts[3])
            damaged[at] ^= 0x10
            done = self.load(b"".join(parts[:3]) + damaged + b"".join(parts[4:]))
            self.assertIn(f"gzip member at byte {sum(map(len, parts[:3]))}", done.stderr)
            self.assertEqual(self.everything()["series"], expected)

    def test_updating_a_growing_log_equals_importing_it_whole(self):
        folder = shutil.copytree(OWN, self.dir / "sim")
        packed = b"".join(members())
        for content in packed, gzip.decompress(packed):
            (self.dir / "run.mlens").unlink(missing_ok=True)
            inodes = []
            for size in *range(len(content) // 3, len(content), len(content) // 17), len(content):
                (folder / "visualizer.log.gz").write_bytes(content[:size])
                self.memlens("import", "--update", "-o", "run.mlens", folder)
                inodes.append((self.dir / "run.mlens").stat().st_ino)
            self.assertEqual(len(set(inodes)), 1, "appended to, never replaced")
            self.memlens("import", "-f", "-o", "whole.mlens", folder)
            self.assertEqual(self.everything(), self.everything("whole.mlens"))
            self.assertTrue(self.report("run.mlens")["complete"])

    def test_a_restarted_simulation_replaces_the_run(self):
        self.load(sample(500, 1) + sample(1000, 2), "--update")
        self.load(sample(500, 7) + sample(1000, 8) + sample(1500, 9), "--update")
        self.assertEqual(self.csv("globalInsn")[1:], ["500,7", "1000,8", "1500,9"])
        shutil.copy(self.dir / "log", self.dir / "other")
        self.assertIn("already exists", self.memlens("import", "--update", "-o", "run.mlens", "other", status=1).stderr)

    def test_follow_runs_until_interrupted(self):
        (self.dir / "log").write_text(sample(500))
        command = [MEMLENS, "import", "--follow", "-o", "run.mlens", "log"]
        with subprocess.Popen(command, cwd=self.dir, stderr=subprocess.PIPE, text=True) as follower:
            self.assertIn("up to 1 samples", follower.stderr.readline())
            time.sleep(0.02)
            with open(self.dir / "log", "a") as log:
                log.write(sample(1000))
            self.assertIn("up to 2 samples", follower.stderr.readline())
            follower.send_signal(signal.SIGINT)
        self.assertEqual(follower.returncode, 0)

    def test_only_sources_that_were_given_are_embedded(self):
        folder = shutil.copytree(OWN, self.dir / "sim")
        (self.dir / "secret").write_text("not for sharing")
        ptx = folder / "histo.sm_52.ptx"
        ptx.write_text(ptx.read_text().replace("include/device_atomic_functions.hpp", "../secret"))
        self.memlens("import", "-o", "run.mlens", folder)
        files = dict(sqlite3.connect(self.dir / "run.mlens").execute("SELECT path, text FROM files"))
        self.assertEqual(
            files, {"histo.cu": (OWN / "histo.cu").read_text(), ptx.name: ptx.read_text(), "../secret": None}
        )

    def test_stdout_of_another_run_is_noticed(self):
        done = self.load(sample(500) + sample(500, earlier=77), OWN / "stdout.txt")
        self.assertIn("may be another run's", done.stderr)


if __name__ == "__main__":
    main()
