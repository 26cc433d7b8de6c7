"""Each grader in the benchmark, as a function that says whether it graded a response in full."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

# Otherwise LiteLLM downloads its price list as it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import autorubric
import litellm
import openai
import rubric
from autorubric.graders import CriterionGrader
from rubric.autograders import PerCriterionOneShotGrader

from forkrl.grading import chain
from forkrl.grading.chat import ChatGrader
from forkrl.grading.failures import GradeFailure, attempt
from forkrl.grading.settings import Protocol
from forkrl.task import Task

# Otherwise it prints a hint for each model that it has no price for.
litellm.suppress_debug_info = True

TIMEOUT_SECONDS = 3600
PEERS = ("rubric", "autorubric")

Grade = Callable[[str], Awaitable[bool]]


@asynccontextmanager
async def forkrl_side(protocol: Protocol, url: str, model: str, task: Task) -> AsyncIterator[Grade]:
    async def grade(text: str) -> bool:
        response = await chain.read_response(grader, task, text)
        return not isinstance(await attempt(chain.grade_credit(grader, task, response)), GradeFailure)

    async with ChatGrader(model, url, protocol=protocol, timeout=TIMEOUT_SECONDS) as grader:
        yield grade


@asynccontextmanager
async def rubric_side(url: str, model: str, task: Task) -> AsyncIterator[Grade]:
    async def generate(system_prompt: str, user_prompt: str) -> rubric.OneShotOutput:
        messages = [{"role": "system", "content": system_prompt}, {"role": "user", "content": user_prompt}]
        reply = await client.chat.completions.parse(
            model=model, messages=messages, response_format=rubric.OneShotOutput
        )
        return reply.choices[0].message.parsed

    async def grade(text: str) -> bool:
        try:
            report = await criteria.grade(
                text, PerCriterionOneShotGrader(generate), task.messages[-1].content
            )
        except ValueError, openai.LengthFinishReasonError:
            return False
        return all(entry.reason != "Evaluation not found in response" for entry in report.report)

    criteria = rubric.Rubric([rubric.Criterion(requirement=c.text, weight=c.weight) for c in task.criteria])
    async with openai.AsyncOpenAI(base_url=url, api_key="none", timeout=TIMEOUT_SECONDS) as client:
        yield grade


@asynccontextmanager
async def autorubric_side(url: str, model: str, task: Task) -> AsyncIterator[Grade]:
    async def grade(text: str) -> bool:
        report = await criteria.grade(text, grader, task.messages[-1].content)
        return report.score is not None and not any(entry.error for entry in report.report)

    config = autorubric.LLMConfig(f"openai/{model}", api_base=url, api_key="none", timeout=TIMEOUT_SECONDS)
    grader = CriterionGrader(judge_model_config=config, llm_calls="per_item")
    criteria = autorubric.Rubric(
        [autorubric.Criterion(requirement=c.text, weight=c.weight) for c in task.criteria]
    )
    yield grade


SIDES = {
    "fast": partial(forkrl_side, "fast"),
    "rubric": rubric_side,
    "autorubric": autorubric_side,
    "paper": partial(forkrl_side, "paper"),
}
