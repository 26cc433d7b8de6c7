import errno
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.questions import OTHER, TASK, cover
from support.server import FakeServer
from support.shared import ROOT

from forkrl.errors import ForkrlError
from forkrl.grading.chat import ChatGrader
from forkrl.grading.settings import ChatGraderSettings

GRADE = """
import sys
from forkrl.grading.chat import ChatGrader
from support.questions import cover
grader = ChatGrader("m", sys.argv[1], cache=sys.argv[2])
print([cover(grader, f"Answer {n}.") for n in range(5)])
"""


def test_a_second_grader_pays_nothing(server, tmp_path):
    first = ChatGrader("m", server.url, cache=tmp_path)
    second = ChatGrader("m", server.url, cache=tmp_path, name="other", concurrency=1, timeout=9)
    assert cover(first) == cover(second) == cover(pickle.loads(pickle.dumps(first)))
    assert len(server.requests) == 1 and second.usage == []


def test_all_that_affects_an_answer_is_in_its_key(server, tmp_path):
    changes = [
        {},
        {"model": "other"},
        {"protocol": "fast"},
        {"temperature": 0.5},
        {"reasoning_effort": "low"},
        {"extra_body": {"seed": 1}},
        {"revision": "abc"},
    ]
    for change in changes:
        cover(ChatGrader(**{"model": "m", "base_url": server.url, "cache": tmp_path} | change))
    grader = ChatGrader("m", server.url, cache=tmp_path)
    cover(grader, OTHER)
    cover(grader, task=replace(TASK, criteria=TASK.criteria[::-1]))
    assert len(server.requests) == len(changes) + 2
    with FakeServer() as elsewhere:
        cover(ChatGrader("m", elsewhere.url, cache=tmp_path))
    assert len(elsewhere.requests) == 1


def test_a_served_model_keeps_its_cache_when_its_port_changes(server, tmp_path):
    settings = ChatGraderSettings(model="m")
    with FakeServer() as earlier:
        verdicts = cover(ChatGrader.from_settings("g", settings, base_url=earlier.url, cache=tmp_path))
    assert cover(ChatGrader.from_settings("g", settings, base_url=server.url, cache=tmp_path)) == verdicts
    assert not server.requests


@pytest.mark.parametrize("damage", [b"", b'{"A1":', b"{}", b"\xff\x00"])
def test_a_damaged_entry_is_asked_again_and_mended(server, tmp_path, damage):
    grader = ChatGrader("m", server.url, cache=tmp_path)
    verdicts = cover(grader)
    (entry,) = tmp_path.rglob("*.json")
    entry.write_bytes(damage)
    assert cover(grader) == cover(grader) == verdicts
    assert len(server.requests) == 2


def test_a_full_disk_stops_the_work_and_keeps_earlier_answers(server, tmp_path, monkeypatch):
    def fill_up(path, text, **options):
        path.write_bytes(text[:10].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    grader = ChatGrader("m", server.url, cache=tmp_path)
    verdicts = cover(grader)
    monkeypatch.setattr(Path, "write_text", fill_up)
    with pytest.raises(ForkrlError, match="No space left"):
        cover(grader, OTHER)
    assert cover(grader) == verdicts and len(server.requests) == 2
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 1


def test_two_processes_share_a_cache(server, tmp_path):
    command = [sys.executable, "-W", "error", "-c", GRADE, server.url, tmp_path]
    options = {"cwd": ROOT / "tests", "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    outputs = [process.communicate() for process in [subprocess.Popen(command, **options) for _ in range(2)]]
    server.requests.clear()
    grader = ChatGrader("m", server.url, cache=tmp_path)
    expected = f"{[cover(grader, f'Answer {n}.') for n in range(5)]}\n"
    # Nothing on standard error: no connection was left open by any `asyncio.run`.
    assert outputs == [(expected, "")] * 2
    assert not server.requests
