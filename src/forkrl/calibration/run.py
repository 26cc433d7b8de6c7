"""A whole calibration: every source under every protocol."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from pydantic import TypeAdapter, ValidationError

from forkrl.calibration.people import read_preferred_pairs, read_rated_answers
from forkrl.calibration.sources import PreferredAnswers, RatedSentences, References, Source
from forkrl.calibration.table import calibration_table
from forkrl.calibration.trials import Bench, Trial
from forkrl.config.load import read_config
from forkrl.datasets import read_responses
from forkrl.errors import InputError
from forkrl.grading.failures import EVALUATION_FAILURE_LIMIT, TooManyFailures, check_failure_rate
from forkrl.grading.settings import ChatGraderSettings, GraderSettings, Protocol
from forkrl.report.table import Table


@dataclass(frozen=True)
class Calibration:
    table: Table
    results: Sequence[tuple[Source, Mapping[str, Trial]]]

    def check_failures(self) -> None:
        for source, trials in self.results:
            for protocol, trial in trials.items():
                _check(trial.outcomes, f"{source.name}, {protocol}")


def read_sources(
    responses: Path | None, expertqa: Path | None, llmbar: Path | None, limit: int | None, seed: int
) -> list[Source]:
    def some[T](items: list[T]) -> list[T]:
        # A larger limit keeps the smaller one's items, whose reference answers are already paid for.
        random.Random(seed).shuffle(items)
        return items[:limit]

    sources: list[Source] = []
    if responses:
        pairs = read_responses(responses)
        sources.append(References(some([(prompt.task, rollout.text) for prompt, rollout in pairs])))
    if expertqa:
        sources.append(RatedSentences(some(read_rated_answers(expertqa))))
    if llmbar:
        sources.append(PreferredAnswers(some(read_preferred_pairs(llmbar))))
    return sources


def read_references(given: Sequence[str]) -> dict[str, GraderSettings]:
    """Each is `MODEL@URL`, or a YAML file of graders by name, as under a config's `graders`."""
    references: dict[str, GraderSettings] = {}
    for reference in given:
        model, at, url = reference.partition("@http")
        if not at and not reference.endswith((".yaml", ".yml", ".json")):
            raise InputError(f"--reference {reference}: give MODEL@URL, or a YAML file of graders by name")
        named = {model: {"model": model, "base_url": f"http{url}"}} if at else read_config(Path(reference))
        try:
            graders = TypeAdapter(dict[str, GraderSettings]).validate_python(named)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(str(part) for part in first["loc"] if part not in ("chat", "nli"))
            raise InputError(f"{reference}: {where}: {first['msg']}") from None
        for name, settings in graders.items():
            if name in references:
                raise InputError(f"--reference: {name} is given twice, and would have two votes")
            if isinstance(settings, ChatGraderSettings) and settings.is_served:
                raise InputError(f"{reference}: {name} needs a `base_url`, as calibrate starts no server")
        references |= graders
    return references


async def calibrate(
    bench: Bench,
    candidate: GraderSettings,
    sources: Sequence[Source],
    references: Mapping[str, GraderSettings],
    seed: int,
) -> Calibration:
    variants: dict[str, GraderSettings] = {"nli": candidate}
    if candidate.kind == "chat":
        variants = {name: candidate.model_copy(update={"protocol": name}) for name in get_args(Protocol)}
    elif any(isinstance(source, PreferredAnswers) for source in sources):
        raise InputError("--llmbar needs a grader that can compare responses, which an NLI grader cannot")
    for name, settings in references.items():
        if bench.spending_cap and settings.kind == "chat" and settings.price is None:
            raise InputError(f"--spending-cap needs the `price` of the reference {name}: give it in a file")
    for settings in (*variants.values(), *references.values()):
        await bench.probe(settings)

    results = []
    for source in sources:
        if isinstance(source, References):
            for name, settings in references.items():
                source.panel.append(await bench.consult(name, settings, source))
                _check(source.panel[-1], f"the reference {name}")
        trials = {name: await bench.measure(name, settings, source) for name, settings in variants.items()}
        results.append((source, trials))
    notes = [f"References: {', '.join(references)}."] if references else []
    return Calibration(calibration_table(candidate.model, results, seed, notes), results)


def _check(outcomes: Sequence[object], whose: str) -> None:
    try:
        check_failure_rate(outcomes, EVALUATION_FAILURE_LIMIT)
    except TooManyFailures as error:
        raise TooManyFailures(f"{whose}: {error}\nRun the command again to ask only what failed.") from None
