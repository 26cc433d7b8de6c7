"""One grader answering one source's questions, and what that cost."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from forkrl.calibration.sources import Source
from forkrl.concurrency import map_with_progress
from forkrl.fingerprints import fingerprint
from forkrl.grading.base import Grader
from forkrl.grading.failures import attempt
from forkrl.grading.settings import GraderSettings
from forkrl.grading.verdicts import Usage
from forkrl.store.files import read_rows
from forkrl.store.layout import Layout
from forkrl.store.outfolder import OutFolder


@dataclass(frozen=True)
class Trial:
    outcomes: Sequence[Any]
    usage: Sequence[Usage]
    """Of every run of this trial, so that answers from the cache do not look free."""


@dataclass(frozen=True)
class Bench:
    folder: OutFolder
    spending_cap: float | None = None

    async def probe(self, settings: GraderSettings) -> None:
        if settings.kind == "chat":
            async with self._build(settings.model, settings, None) as grader:
                try:
                    await grader.probe()
                finally:
                    self.folder.add_usage(grader.take_usage())

    async def consult(self, name: str, settings: GraderSettings, source: Source) -> Sequence[Any]:
        """A reference's answers. They share one cache, whatever is being measured."""
        return await self._ask(name, settings, source, self.folder)

    async def measure(self, name: str, settings: GraderSettings, source: Source) -> Trial:
        """Each trial has a cache of its own, or one protocol would get the other's answers for nothing."""
        key = fingerprint(describe(settings), source.name, source.items)
        folder = OutFolder(self.folder.path / "trials" / key, self.folder.command)
        outcomes = await self._ask(name, settings, source, folder)
        names = [field.name for field in fields(Usage)]
        usage = [Usage(*(row[name] for name in names)) for row in read_rows(folder.path, "usage")]
        return Trial(outcomes, [_priced(request, settings) for request in usage])

    async def _ask(self, name: str, settings: GraderSettings, source: Source, folder: OutFolder) -> list[Any]:
        async with self._build(name, settings, Layout(folder.path).cache) as grader:
            try:
                return await map_with_progress(
                    lambda item: attempt(source.ask(grader, item)), source.items, f"{source.name}, {name}"
                )
            finally:
                folder.add_usage(grader.take_usage())

    def _build(self, name: str, settings: GraderSettings, cache: Path | None) -> Grader:
        if settings.kind == "nli":
            from forkrl.grading.nli import NliGrader

            return NliGrader.from_settings(name, settings)

        from forkrl.grading.chat import ChatGrader
        from forkrl.grading.spending import SpendingCap

        limit = self.spending_cap
        cap = None if limit is None else SpendingCap(Layout(self.folder.path).spending, limit)
        return ChatGrader.from_settings(name, settings, cache=cache, cap=cap)


def _priced(request: Usage, settings: GraderSettings) -> Usage:
    """At today's prices, since an earlier run may have had others, or none."""
    price = settings.price if settings.kind == "chat" else None
    if price is None or request.input_tokens is None or request.output_tokens is None:
        return replace(request, cost=None)
    cost = price.of(request.input_tokens, request.cached_tokens or 0, request.output_tokens)
    return replace(request, cost=cost)


def describe(settings: GraderSettings) -> dict[str, Any]:
    """All that decides a grader's answers. Two endpoints may give one name to different models."""
    described = settings.model_dump(mode="json", exclude=settings.operational)
    if settings.kind == "nli":
        return described

    from forkrl.grading.chat import prompts_in_use

    return {**described, "base_url": settings.base_url, "prompts": prompts_in_use(settings)}
