"""A model this small judges badly. These tests show that a real server accepts and enforces each schema."""

import asyncio
import os
from dataclasses import replace

import pytest
from support.questions import OTHER, QUESTIONS, TASK, cover, response_of
from support.vllm import real_server

from forkrl.concurrency import each
from forkrl.grading.chat import ChatGrader
from forkrl.grading.failures import GraderError, attempt

pytestmark = pytest.mark.vllm

MODEL = os.environ.get("FORKRL_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with real_server(MODEL, tmp_path_factory.mktemp("vllm") / "server.log") as url:
        yield url


def test_every_question_gets_a_valid_answer_under_both_protocols(url):
    graders = [
        ChatGrader(MODEL, url, protocol=protocol, context_tokens=8192) for protocol in ("paper", "fast")
    ]
    asyncio.run(each(ask(grader) for grader in graders for ask in QUESTIONS.values()))
    for grader in graders:
        assert len(grader.usage) >= len(QUESTIONS)
        assert [(usage.question, usage.outcome) for usage in grader.usage if usage.outcome != "ok"] == []


def test_a_groups_prefix_hits_the_servers_cache(url):
    grader = ChatGrader(MODEL, url, protocol="fast")
    cover(grader)
    cover(grader, OTHER)
    assert grader.usage[-1].cached_tokens > 0.8 * grader.usage[-1].input_tokens


def test_a_prompt_over_the_context_is_not_retried(url):
    grader, task = ChatGrader(MODEL, url), replace(TASK, reference=None)
    failure = asyncio.run(attempt(grader.coverage(task, response_of("1 2 3 4 5 6 7 8 9. " * 10_000))))
    assert (failure.status, len(grader.usage)) == ("over_limit", 1)


def test_a_wrong_model_name_stops_the_work(url):
    with pytest.raises(GraderError, match="model's name"):
        asyncio.run(ChatGrader("no-such-model", url).probe())
