"""What would stop a study hours in: keys, endpoints, context lengths and too few prompts."""

import asyncio
import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import openai
from pydantic import BaseModel, ValidationError

from forkrl.config.identity import check_unchanged
from forkrl.config.study import Study
from forkrl.datasets.splits import Splits
from forkrl.errors import ForkrlError
from forkrl.grading.chat.keys import find_key
from forkrl.grading.chat.transport import Transport
from forkrl.grading.settings import ChatGraderSettings
from forkrl.planning.disk import model_on_disk
from forkrl.stages.data import context_problems, split_problems
from forkrl.stages.graders import build_grader
from forkrl.training.schedule import schedule

LISTING_SECONDS = 10


@dataclass(frozen=True)
class Check:
    passed: bool
    text: str


def data_checks(study: Study, splits: Mapping[str, Splits]) -> Iterator[Check]:
    problems = []
    for name, own in splits.items():
        problems += [*split_problems(study, name, own), *context_problems(study, name, own.prompts)]
    for run in study.all_runs.values():
        try:
            check_unchanged(study, run)
            schedule([prompt.task for prompt in splits[run.data].train], run)
        except ForkrlError as error:
            problems.append(str(error))
    yield from (Check(False, problem) for problem in dict.fromkeys(problems))
    if not problems:
        yield Check(True, "there are enough prompts, and each fits its graders beside the longest response")
    needed = study.training.max_prompt_tokens + max(
        run.training.max_response_tokens for run in study.all_runs.values()
    )
    if (context := _model_context(study, study.policy, study.policy_revision)) and context < needed:
        yield Check(
            False,
            f"the policy reads {context:,} tokens, and a prompt with its response may take {needed:,}: "
            "lower training.max_prompt_tokens or training.max_response_tokens",
        )


def grader_check(study: Study, name: str, settings: ChatGraderSettings, *, offline: bool) -> Check:
    try:
        if settings.base_url is None:
            context = _model_context(study, settings.model, settings.revision)
            if not shutil.which(command := study.vllm.command[0]):
                return Check(
                    False,
                    f"grader {name!r} is to be served, but there is no command `{command}`: "
                    "install the `gpu` extra, set vllm.command, or give the grader a base_url",
                )
            found = f"will be served by {command}"
        else:
            urls = [settings.base_url] if isinstance(settings.base_url, str) else settings.base_url
            key = find_key(name, urls, None, settings.api_key_env)
            if offline:
                return Check(
                    True, f"grader {name!r} {'has its key' if key else 'uses no key'}; it was not asked"
                )
            context = asyncio.run(_ask(study, name, [_Listing(url, key, LISTING_SECONDS) for url in urls]))
            found = "answered a test question"
    except ForkrlError as error:
        return Check(False, str(error))
    if context and context < settings.context_tokens:
        return Check(
            False,
            f"graders.{name}.context_tokens is {settings.context_tokens:,}, "
            f"but the model reads only {context:,}: set it to that",
        )
    return Check(True, f"grader {name!r} {found}")


async def _ask(study: Study, name: str, listings: list[_Listing]) -> int | None:
    """Probe the grader, and give the shortest context that its replicas state."""
    try:
        async with build_grader(study, name, cache=False) as grader:
            await grader.probe()
        contexts = [await listing.context(study.graders[name].model) for listing in listings]
    finally:
        for listing in listings:
            await listing.close()
    return min(filter(None, contexts), default=None)


class _Listed(BaseModel):
    id: str
    max_model_len: int | None = None


class _Models(BaseModel):
    data: list[_Listed]


class _Listing(Transport):
    async def context(self, model: str) -> int | None:
        """vLLM and SGLang state it in their list of models. Other servers need not have such a list."""
        try:
            async with asyncio.timeout(self._timeout):
                text = await self._client.get("/models", cast_to=str, options=self._options)
            models = _Models.model_validate_json(text).data
        except openai.APIError, TimeoutError, ValidationError:
            return None
        return next((listed.max_model_len for listed in models if listed.id == model), None)


def _model_context(study: Study, name: str, revision: str | None) -> int | None:
    folder = model_on_disk(study, name, revision)
    if folder is None or not (folder / "config.json").exists():
        return None
    config = json.loads((folder / "config.json").read_bytes())
    config = config.get("text_config", config)
    # With scaled positions, a model reads more than this field says.
    scaling = config.get("rope_scaling") or config.get("rope_parameters") or {}
    return None if "factor" in scaling else config.get("max_position_embeddings")
