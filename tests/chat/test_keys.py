import json
import logging
import traceback

import pytest
from support.answers import keyed
from support.questions import cover

from forkrl.errors import InputError
from forkrl.grading.chat import ChatGrader
from forkrl.grading.chat.keys import OPENAI_URL, find_key
from forkrl.grading.failures import GraderError

KEY = "sk-not-a-real-key-0123456789"


@pytest.fixture(autouse=True)
def openai_environment(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gateway-Key: {KEY}")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def test_nothing_meant_for_openai_reaches_another_endpoint(server):
    cover(ChatGrader("m", server.url))
    assert KEY not in json.dumps([server.headers, server.requests])


@pytest.mark.parametrize(
    ("urls", "is_given"),
    [
        ([OPENAI_URL], True),
        (["http://api.openai.com/v1"], False),
        (["https://api.openai.com.example.test/v1"], False),
        (["https://notapi.openai.com/v1"], False),
        (["https://example.test/api.openai.com"], False),
        ([OPENAI_URL, "https://example.test/v1"], False),
    ],
)
def test_openais_key_is_read_unasked_for_openai_alone(urls, is_given):
    assert (find_key("g", urls, None, None) is not None) == is_given


def test_another_providers_key_in_openais_variable_is_not_sent_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://example.test/v1")
    with pytest.raises(InputError, match="another provider"):
        ChatGrader("m")


def test_a_named_key_is_sent_and_a_missing_one_is_named(server, monkeypatch):
    server.key = "the-judges-own-key"
    with pytest.raises(InputError, match="JUDGE_KEY"):
        ChatGrader("m", server.url, api_key_env="JUDGE_KEY")
    monkeypatch.setenv("JUDGE_KEY", server.key + "\n")
    assert cover(ChatGrader("m", server.url, api_key_env="JUDGE_KEY"))


def test_a_key_that_the_server_echoes_reaches_no_message_log_or_file(server, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    grader = ChatGrader("m", server.url, api_key=KEY, cache=tmp_path)
    echo = json.dumps(keyed([{"reason": KEY, "met": "no"}] * 6))
    server.fault = lambda request: lambda text: {"content": echo}
    verdicts = cover(grader)
    server.key = "another-key"
    with pytest.raises(GraderError, match="401") as caught:
        cover(grader, "Other words.")
    (cached,) = tmp_path.rglob("*.json")
    seen = [verdicts, cached.read_text(), traceback.format_exception(caught.value), caplog.text, vars(grader)]
    assert KEY not in repr(seen)


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": f"https://me:{KEY}@example.test/v1"},
        {"base_url": f"https://example.test/v1?key={KEY}"},
        {"api_key_env": KEY},
        {"api_key": f"{KEY}\nmore"},
        {"base_url": "localhost:8000"},
        {"base_url": []},
        {"protocol": "quick"},
        {"temprature": 1},
        {"extra_body": {"max_tokens": 5}},
    ],
)
def test_a_misplaced_key_or_bad_setting_is_refused_without_repeating_it(options):
    with pytest.raises(InputError) as caught:
        ChatGrader("m", **options)
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_loopback_is_reached_without_the_clusters_proxy(server, monkeypatch):
    with type(server)("500") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert cover(ChatGrader("m", server.url))
    assert not proxy.requests
