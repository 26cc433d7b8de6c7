"""What a grader is measured against: the questions it is asked, and how its answers are compared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from forkrl.analysis.stats import Interval
from forkrl.calibration.measures import Measure, Measures, correlation, share, two_by_two
from forkrl.calibration.people import PreferredPair, RatedAnswer
from forkrl.concurrency import gather
from forkrl.grading.base import Grader
from forkrl.grading.chain import read_response
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import PASSING, Grade, UnitVerdict
from forkrl.selection import (
    JUDGMENTS,
    Outcome,
    agreement,
    count_verdicts,
    judge_response,
    mean_r,
    varying_judgments,
)
from forkrl.task import Task

# For each judge, above 0 where it sides with the people and 0 for a tie.
Leads = tuple[int, int]


class Source(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    noun: ClassVar[str]
    items: Sequence[Any]

    @abstractmethod
    async def ask(self, grader: Grader, item: Any) -> Any: ...

    @abstractmethod
    def measure(self, outcomes: Sequence[Any], seed: int) -> Measures: ...


@dataclass
class References(Source):
    name, title, noun = "references", "Against the reference graders' majority", "responses"

    items: Sequence[tuple[Task, str]]
    panel: list[Sequence[Outcome]] = field(default_factory=list)

    async def ask(self, grader: Grader, item: tuple[Task, str]) -> Grade:
        task, text = item
        return await judge_response(grader, task, await read_response(grader, task, text))

    def measure(self, outcomes: Sequence[Outcome], seed: int) -> Measures:
        counts = count_verdicts(outcomes, list(zip(*self.panel, strict=True)))
        kinds = {name: [index] for index, name in enumerate(JUDGMENTS)}
        kinds["mean"] = varying_judgments(self.panel)
        return {
            row.judgment: Measure(
                Interval(row.r, row.r_low, row.r_high),
                row.n,
                counts[:, kinds[row.judgment]].reshape(len(counts), 4 * len(kinds[row.judgment])),
                mean_r,
            )
            for row in agreement(outcomes, self.panel, seed)
        }


@dataclass
class RatedSentences(Source):
    name, title, noun = "expertqa", "Against people's ratings of sentences", "answers"

    items: Sequence[RatedAnswer]

    async def ask(self, grader: Grader, item: RatedAnswer) -> tuple[Sequence[UnitVerdict], ...]:
        chained, direct = await gather(
            judge_response(grader, item.task, item.response), grader.label_units(item.task, item.response)
        )
        return chained.units, direct

    def measure(
        self, outcomes: Sequence[tuple[Sequence[UnitVerdict], ...] | GradeFailure], seed: int
    ) -> Measures:
        tables: dict[str, list[list[int]]] = {
            "correctness": [],
            "direct_correctness": [],
            "direct_necessity": [],
        }
        for item, outcome in zip(self.items, outcomes, strict=True):
            chained, direct = ((), ()) if isinstance(outcome, GradeFailure) else outcome
            for name, answers, labels in (
                ("correctness", [unit.correctness in PASSING for unit in chained], item.correct),
                ("direct_correctness", [unit.correctness in PASSING for unit in direct], item.correct),
                ("direct_necessity", [unit.necessary for unit in direct], item.informative),
            ):
                tables[name].append(two_by_two(zip(answers, labels, strict=True) if answers else ()))
        return {name: correlation(counts, seed) for name, counts in tables.items()}


@dataclass
class PreferredAnswers(Source):
    name, title, noun = "llmbar", "Against people's preferences", "pairs"

    items: Sequence[PreferredPair]

    async def ask(self, grader: Grader, item: PreferredPair) -> Leads:
        """Both orders, combined as evaluation combines them."""
        task, pair = item.task, (item.preferred, item.other)
        ahead, behind, chose, chose_reversed = await gather(
            grader.rate(task, *pair),
            grader.rate(task, *reversed(pair)),
            grader.prefer(task, *pair),
            grader.prefer(task, *reversed(pair)),
        )
        rated = ahead.first["overall"] - ahead.second["overall"]
        rated += behind.second["overall"] - behind.first["overall"]
        choices = {("first", "second"): 1, ("second", "first"): -1}
        return rated, choices.get((chose.winner, chose_reversed.winner), 0)

    def measure(self, outcomes: Sequence[Leads | GradeFailure], seed: int) -> Measures:
        measures = {}
        for index, judge in enumerate(("ratings", "choice")):
            leads = [None if isinstance(outcome, GradeFailure) else outcome[index] for outcome in outcomes]
            measures[judge] = share([None if lead is None else lead > 0 for lead in leads], seed)
            measures[f"{judge}_ties"] = share([None if lead is None else lead == 0 for lead in leads], seed)
        return measures
