import pytest
from support.server import FakeServer

from forkrl.grading.chat import ChatGrader, client


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.005)


@pytest.fixture
def server():
    with FakeServer() as server:
        yield server


@pytest.fixture(params=["paper", "fast"])
def grader(server, request):
    return ChatGrader("judge", server.url, protocol=request.param)
