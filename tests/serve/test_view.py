"""The server of `memlens view`: who may talk to it, which files it opens, and how it follows a growing log."""

import contextlib
import gzip
import http.client
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

from harness import MEMLENS, ROOT, Case, main

SAMPLE = ROOT / "tests/formats/samples/histo"
LOG = "gpgpusim_visualizer__now.log.gz"


def sample(number):
    """One gzip member, as the simulator appends it, with an IPC of 2."""
    lines = [f"shaderinsncount: {1000 * number}", f"globalcyclecount: {500 * number}"]
    lines += [f"globalinsncount: {1000 * number}", "globaltotinsncount: 0", "WarpDivergenceBreakdown:" + " 1" * 10]
    return gzip.compress("".join(line + "\n" for line in lines).encode())


class View(Case):
    def start(self, *args):
        self.scratch = self.dir / "scratch"
        self.scratch.mkdir(exist_ok=True)
        home = {"HOME": str(self.dir), "XDG_CONFIG_HOME": str(self.dir / "config"), "TMPDIR": str(self.scratch)}
        command = [MEMLENS, "view", "--no-browser", "--port", "0", *args]
        self.viewer = subprocess.Popen(command, env={**os.environ, **home}, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(self.stop, self.viewer)
        self.url = urlsplit(self.viewer.stdout.readline().strip())

    def stop(self, viewer):
        if viewer.returncode is None:
            viewer.send_signal(signal.SIGINT)
            _, messages = viewer.communicate(timeout=60)
            self.assertEqual(viewer.returncode, 0, messages)

    def request(self, path, body=None, headers={}):
        connection = http.client.HTTPConnection(self.url.hostname, self.url.port, timeout=60)
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        result = reply.status, reply.read().decode(errors="replace")
        connection.close()
        return result

    def call(self, name, status=200, **arguments):
        got, text = self.request(f"{self.url.path}api/{name}", json.dumps(arguments))
        self.assertEqual(got, status, text)
        return json.loads(text.split("\n")[0]) if status == 200 else text

    def settled(self):
        while any(run["status"] == "importing" for run in self.call("session")["runs"]):
            time.sleep(0.02)
        return self.call("session")["runs"]

    def last_cycle(self):
        return self.call("draw", figure={"subplots": [{"metric": "IPC"}]}, density=1)["panels"][0]["x"]["max"]

    def test_it_needs_the_token_and_a_loopback_name_on_any_port(self):
        self.start(SAMPLE)
        self.assertEqual(self.url.hostname, "127.0.0.1")
        self.assertEqual(self.request(self.url.path)[0], 200)
        self.assertEqual(self.request(self.url.path, headers={"Host": "localhost:9999"})[0], 200)
        for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80"):
            self.assertEqual(self.request(self.url.path, headers={"Host": host})[0], 403)
        for path in ("/", "/main.js", "/" + "0" * 32 + "/", self.url.path[:-2] + "/", self.url.path[:-1] + "x/"):
            self.assertEqual(self.request(path)[0], 403)
        self.assertEqual(self.request("/api/session", "{}")[0], 403)

    def test_it_opens_files_only_under_the_named_directories(self):
        inside, outside = self.dir / "runs", self.dir / "runs-private"
        for folder in (inside, outside):
            folder.mkdir()
            self.memlens("import", SAMPLE, "-o", folder / "a.mlens")
        (inside / "link").symlink_to(outside)
        self.start(inside / "a.mlens")
        for path in (outside / "a.mlens", inside / "../runs-private/a.mlens", inside / "link/a.mlens"):
            self.assertIn("outside the directories", self.call("open", 400, path=str(path)))
            self.assertIn("outside the directories", self.call("browse", 400, path=str(path.parent)))
        listing = self.call("browse", path="")
        self.assertEqual([entry["name"] for entry in listing["entries"]], ["a.mlens", "link"])
        self.assertNotIn("parent", listing)

        self.start(inside / "a.mlens", "--allow", outside)
        session = self.call("open", path=str(outside / "a.mlens"))
        self.assertEqual([run["name"] for run in session["runs"]], ["a.mlens", "runs-private/a.mlens"])
        self.assertEqual([Path(path).parent.name for path in session["recent"]], ["runs-private", "runs"])
        self.assertEqual([run["id"] for run in self.call("close", run=0)["runs"]], [1])
        self.assertIn("not loaded", self.call("summary", 400, run=0))

    def test_requests_that_no_browser_would_send(self):
        self.start(SAMPLE)
        token = self.url.path
        cases = [(f"GET {token} HTTP/1.0", 403), (f"GET http://localhost{token} HTTP/1.1\r\nHost: example.test", 403),
                 (f"GET {token} HTTP/1.1\r\nHost: localhost@example.test", 403), (f"GET {token.upper()} HTTP/1.1\r\nHost: localhost", 403),
                 (f"GET /?{token} HTTP/1.1\r\nHost: localhost", 403), (f"GET {token}../../etc/passwd HTTP/1.1\r\nHost: localhost", 404),
                 (f"GET {token}api/session HTTP/1.1\r\nHost: localhost", 404), (f"OPTIONS {token} HTTP/1.1\r\nHost: localhost", 501),
                 (f"POST {token}api/session HTTP/1.1\r\nHost: localhost", 400),
                 (f"POST {token}api/session HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2 << 20}", 413)]
        for head, status in cases:
            with self.subTest(head), socket.create_connection((self.url.hostname, self.url.port), 60) as connection:
                connection.sendall(head.encode() + b"\r\n\r\n")
                reply = connection.recv(4096).decode()
                self.assertIn(f" {status} ", reply.splitlines()[0])
                self.assertNotIn(token.strip("/"), reply)
        self.assertIn("depth", self.request(token + "api/draw", "[" * 100000)[1])

    def shown_source(self):
        figure = {"subplots": [{"type": "source", "metric": "count", "file": "histo.cu"}]}
        self.settled()
        return self.call("source", figure=figure)["source"]

    def test_links_in_a_folder_do_not_lead_out_of_it(self):
        folder, secret = shutil.copytree(SAMPLE, self.dir / "simulation"), self.dir / "secret"
        secret.write_text("hunter2\n")
        (folder / "histo.cu").unlink()
        (folder / "histo.cu").symlink_to(secret)
        self.memlens("import", folder, "-o", "a.mlens")
        self.assertNotIn(b"hunter2", (self.dir / "a.mlens").read_bytes())
        self.start(folder)
        self.assertNotIn("text", self.shown_source())

        (self.dir / "links").mkdir()
        (self.dir / "links" / LOG).symlink_to(folder / "visualizer.log.gz")
        self.start(self.dir / "links", "--follow")
        self.assertEqual(self.settled()[0]["status"], "failed")
        self.start(self.dir / "links", "--allow", folder)
        self.assertEqual(self.settled()[0]["status"], "ready")

    def test_a_run_cannot_have_a_file_shown_without_knowing_its_hash(self):
        (self.dir / "histo.cu").write_text("hunter2\n")
        for sha256 in (None, "", "0" * 64):
            self.memlens("import", SAMPLE, "-fo", "a.mlens")
            with contextlib.closing(sqlite3.connect(self.dir / "a.mlens")) as db, db:
                db.execute("UPDATE files SET path = ?, text = NULL, sha256 = ? WHERE path LIKE '%.cu'", (str(self.dir / "histo.cu"), sha256))
            self.start(self.dir / "a.mlens")
            self.assertNotIn("text", self.shown_source())

    def test_files_with_awkward_names(self):
        for name in ("<b> 'a' \"b\"\n\u4e16.mlens", os.fsdecode(b"bad \xff.mlens")):
            self.memlens("import", SAMPLE, "-o", name)
            self.start(self.dir / name)
            shown = os.fsencode(name).decode(errors="replace")
            self.assertEqual((self.call("session")["runs"][0]["name"], self.call("summary", run=0)["name"]), (shown, shown))
            self.assertGreater(self.last_cycle(), 0)
            self.assertTrue(self.call("browse", path="")["entries"])

    def test_it_follows_a_simulation_from_before_its_first_sample(self):
        folder = self.dir / "simulation"
        folder.mkdir()
        self.start(folder, "--follow")
        self.assertEqual(self.settled()[0]["status"], "failed")
        (folder / LOG).write_bytes(sample(1) + sample(2))
        self.call("refresh", run=0)
        version = self.settled()[0]["version"]
        self.assertEqual(self.last_cycle(), 1000)
        self.assertEqual(self.call("refresh", run=0)["runs"][0]["version"], version)

        for addition, cycles in ((sample(3) + sample(4)[:30], 1500), (sample(4)[30:], 2000)):
            with open(folder / LOG, "ab") as log:
                log.write(addition)
            self.assertEqual(self.call("refresh", run=0)["runs"][0]["status"], "ready")
            self.assertEqual(self.last_cycle(), cycles)
        self.stop(self.viewer)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_a_damaged_favourites_file_is_named_and_never_written_over(self):
        path = self.dir / "config/memlens/favourites.json"
        path.parent.mkdir(parents=True)
        path.write_text('[{"title": "half')
        self.start(SAMPLE)
        self.assertIn("favourites.json:1", self.call("session")["warning"])
        self.call("save-favourite", 400, title="new", description="", figure={"subplots": [{"metric": "IPC"}]})
        self.assertEqual(path.read_text(), '[{"title": "half')

    def test_bad_requests_get_a_reason(self):
        self.start(SAMPLE)
        self.settled()
        self.assertEqual(self.request(self.url.path + "api/draw", "not json")[0], 400)
        for name in ("open", "close", "refresh", "browse", "save-favourite", "contents", "source", "compare", "draw", "probe", "export", "other"):
            self.assertTrue(self.call(name, 400, run=-1, figure=[], path=3))
        huge = {"width": 16000, "height": 16000, "subplots": [{"metric": "IPC"}]}
        self.assertIn("cannot make an image", self.call("draw", 400, figure=huge, density=100))

    def test_a_file_that_cannot_be_imported_ends_the_command(self):
        (self.dir / "notes.txt").write_text("nothing to see\n")
        home = {**os.environ, "XDG_CONFIG_HOME": str(self.dir)}
        for name in ("notes.txt", "absent.mlens"):
            self.assertIn(name, self.memlens("view", "--no-browser", "--port", 0, name, status=1, env=home).stderr)


if __name__ == "__main__":
    main()
