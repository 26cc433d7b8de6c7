"""A chat model behind any OpenAI-compatible endpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from forkrl.errors import InputError
from forkrl.grading.base import Grader
from forkrl.grading.chat import comparing, fast, official, paper, rubrics
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.keys import OPENAI_URL
from forkrl.grading.chat.spans import choose_units
from forkrl.grading.settings import ChatGraderSettings, Protocol
from forkrl.grading.spending import SpendingCap
from forkrl.grading.verdicts import (
    CriterionVerdict,
    Preference,
    Ratings,
    Response,
    Review,
    UnitVerdict,
    Usage,
)
from forkrl.task import Criterion, CriterionKind, Task
from forkrl.units import Unit


class ChatGrader(Grader):
    """`cache` is a folder that keeps answers. Further keywords are those of `ChatGraderSettings`."""

    def __init__(
        self,
        model: str,
        base_url: str | Sequence[str] = OPENAI_URL,
        *,
        api_key: str | None = None,
        protocol: Protocol = "paper",
        cache: Path | str | None = None,
        name: str | None = None,
        cap: SpendingCap | None = None,
        **settings: Any,
    ) -> None:
        try:
            checked = ChatGraderSettings.model_validate(
                {"model": model, "base_url": base_url, "protocol": protocol, **settings}
            )
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            raise InputError(f"the grader's settings are wrong. {problems}") from None
        self._set_up(name or model, checked, base_url, api_key, cache, cap)

    @classmethod
    def from_settings(
        cls,
        name: str,
        settings: ChatGraderSettings,
        *,
        base_url: str | Sequence[str] | None = None,
        api_key: str | None = None,
        cache: Path | None = None,
        cap: SpendingCap | None = None,
    ) -> Self:
        """`base_url` is where a served model is listening."""
        base_url = base_url or settings.base_url
        if not base_url:
            raise InputError(f"grader {name!r} has no base_url, and no server was started for it")
        grader = cls.__new__(cls)
        grader._set_up(name, settings, base_url, api_key, cache, cap)
        return grader

    def _set_up(
        self,
        name: str,
        settings: ChatGraderSettings,
        base_url: str | Sequence[str],
        api_key: str | None,
        cache: Path | str | None,
        cap: SpendingCap | None,
    ) -> None:
        super().__init__(name)
        self.settings = settings
        urls = [base_url] if isinstance(base_url, str) else list(base_url)
        self._client = Client(
            name, settings, urls, api_key, Path(cache) if cache else None, cap, self._record
        )

    def _record(self, usage: Usage) -> None:
        self.usage.append(usage)

    @property
    def _is_fast(self) -> bool:
        return self.settings.protocol == "fast"

    async def close(self) -> None:
        await self._client.close()

    async def probe(self) -> None:
        await self._client.probe()

    async def coverage(
        self, task: Task, response: Response, *, attribute: bool = False
    ) -> tuple[CriterionVerdict, ...]:
        ask = fast.coverage if self._is_fast else paper.coverage
        return tuple(await ask(self._client, task, response))

    async def attribution(
        self, task: Task, response: Response, verdicts: Sequence[CriterionVerdict]
    ) -> tuple[CriterionVerdict, ...]:
        return tuple(await paper.attribution(self._client, task, response, verdicts))

    async def review(
        self,
        task: Task,
        response: Response,
        verdicts: Sequence[CriterionVerdict],
        credits: Sequence[float],
        *,
        thorough: bool = False,
    ) -> Review:
        if self._is_fast:
            return await fast.review(self._client, task, response, verdicts, credits, thorough)
        return await paper.review(self._client, task, response, credits, thorough)

    async def label_units(
        self, task: Task, response: Response, unit_criteria: Sequence[str] = ()
    ) -> tuple[UnitVerdict, ...]:
        ask = fast.label_units if self._is_fast else paper.label_units
        return tuple(await ask(self._client, task, response, unit_criteria))

    async def rate(self, task: Task, first: str, second: str, *, for_training: bool = False) -> Ratings:
        return await comparing.rate(self._client, task, first, second, for_training)

    async def prefer(self, task: Task, first: str, second: str) -> Preference:
        return await comparing.prefer(self._client, task, first, second)

    async def type_criteria(self, task: Task) -> tuple[CriterionKind, ...]:
        return tuple(await rubrics.type_criteria(self._client, task))

    async def reweight(self, task: Task, kinds: Sequence[CriterionKind]) -> tuple[float, ...]:
        return tuple(await rubrics.reweight(self._client, task, kinds))

    async def elicit_criteria(
        self, task: Task, responses: Sequence[str], baselines: Sequence[str]
    ) -> tuple[Criterion, ...]:
        return tuple(await rubrics.elicit_criteria(self._client, task, responses, baselines))

    async def elicit_unit_criteria(
        self, task: Task, responses: Sequence[str], baselines: Sequence[str] = ()
    ) -> tuple[str, ...]:
        return tuple(await rubrics.elicit_unit_criteria(self._client, task, responses, baselines))

    async def choose_units(self, task: Task, spans: Sequence[Unit]) -> tuple[bool, ...]:
        return tuple(await choose_units(self._client, task, spans))

    async def coverage_one_by_one(self, task: Task, text: str) -> tuple[CriterionVerdict, ...]:
        return tuple(await official.coverage_one_by_one(self._client, task, text))

    async def coverage_levels(self, task: Task, text: str) -> tuple[int, ...]:
        return tuple(await official.coverage_levels(self._client, task, text))
