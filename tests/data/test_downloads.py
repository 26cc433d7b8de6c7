"""The real download libraries, against files on loopback."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq

COMMIT = "a" * 40
ROWS = [{"prompt": f"Question {n}?", "rubrics": [f"Fact {k}" for k in range(8)]} for n in range(10)]
ROWS[0]["prompt"] = ""

# The libraries read their endpoint and cache from the environment when first imported.
SCRIPT = f"""
import os, sys
from forkrl.datasets import downloads as d
from forkrl.datasets.settings import DatasetSettings
from forkrl.datasets.splits import split_dataset
from forkrl.errors import ForkrlError

web, digest = os.environ["HF_ENDPOINT"], sys.argv[1]
for source, pinned in 2 * [
    ("healthbench", d.WebFile(web + "/rows.jsonl", digest)),
    ("rubrichub_medical", d.HubFile("a/b", "{COMMIT}", "rows.parquet", 10)),
] + [
    ("healthbench", d.WebFile(web + "/rows.jsonl", "0" * 64)),
    ("rubrichub_medical", d.HubFile("a/b", "{COMMIT}", "rows.parquet", 11)),
    ("healthbench", d.WebFile(web + "/absent.jsonl", digest)),
]:
    d.PINNED = {{source: pinned}}
    try:
        splits = split_dataset("d", DatasetSettings(source=source), lambda tasks: [1] * len(tasks), 9)
        print(len(splits.train), len(splits.test), dict(splits.drops))
    except ForkrlError as error:
        print(" ".join(str(error).split()))
"""


def test_a_download_is_pinned_checked_and_made_once(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "rows.parquet")
    files = {
        "/rows.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS).encode(),
        f"/datasets/a/b/resolve/{COMMIT}/rows.parquet": (tmp_path / "rows.parquet").read_bytes(),
    }
    fetched = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Length", str(len(files.get(self.path, b""))))
            self.send_header("ETag", '"' + "b" * 40 + '"')
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            fetched.append(self.path)
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        env = {
            "HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
        }
        command = [sys.executable, "-c", SCRIPT, hashlib.sha256(files["/rows.jsonl"]).hexdigest()]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
        server.shutdown()

    assert done.returncode == 0, done.stderr
    *good, other_digest, other_rows, absent = done.stdout.splitlines()
    assert good == 2 * ["0 9 {'unreadable row': 1}", "8 1 {'unreadable row': 1}"]
    assert "not the pinned file" in other_digest
    assert "not the pinned file" in other_rows
    assert "cannot be downloaded" in absent
    assert "data.d.path" in absent
    assert [fetched.count(path) for path in files] == [1, 1]
