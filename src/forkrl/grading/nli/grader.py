"""The grader's questions, answered from entailment between units, criteria and the reference."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from forkrl import scoring
from forkrl.concurrency import each
from forkrl.grading.base import Grader
from forkrl.grading.failures import GraderError
from forkrl.grading.nli.pairs import Pair, PairModel, PairPool
from forkrl.grading.settings import NliGraderSettings
from forkrl.grading.verdicts import CriterionVerdict, Label, Response, Review, UnitVerdict
from forkrl.task import Task
from forkrl.units import Unit

# A fact may be stated twice and still earn its first unit; stated three times, it is padding.
THRESHOLD = 0.5
ENTAILS = 0.5
CONTRADICTS = 0.9


class NliGrader(Grader):
    def __init__(self, name: str, pool: PairPool) -> None:
        super().__init__(name)
        self._pool = pool

    @classmethod
    def from_settings(cls, name: str, settings: NliGraderSettings, *, path: str | None = None) -> Self:
        """`path` is a local folder that holds the model."""
        source = (path, None) if path else (settings.model, settings.revision)
        return cls(name, PairPool(partial(_load, *source)))

    async def probe(self) -> None:
        await self._pool.relate([Pair("Ice is cold.", "Ice is cold.")])

    async def coverage(
        self, task: Task, response: Response, *, attribute: bool = False
    ) -> tuple[CriterionVerdict, ...]:
        pairs = [Pair(_in_context(u), c.text) for c in task.criteria for u in response.units]
        relations = iter(await self._pool.relate(pairs))
        suppliers = [
            tuple(unit for unit in range(len(response.units)) if next(relations).entails > ENTAILS)
            for _ in task.criteria
        ]
        return tuple(
            CriterionVerdict(bool(units), units if units and criterion.weight > 0 else None)
            for criterion, units in zip(task.criteria, suppliers, strict=True)
        )

    async def attribution(
        self, task: Task, response: Response, verdicts: Sequence[CriterionVerdict]
    ) -> tuple[CriterionVerdict, ...]:
        own = await self.coverage(task, response)
        return tuple(
            replace(verdict, units=mine.units or ())
            if verdict.met and criterion.weight > 0 and verdict.units is None
            else verdict
            for criterion, verdict, mine in zip(task.criteria, verdicts, own, strict=True)
        )

    async def review(
        self,
        task: Task,
        response: Response,
        verdicts: Sequence[CriterionVerdict],
        credits: Sequence[float],
        *,
        thorough: bool = False,
    ) -> Review:
        credited = {unit for unit, credit in enumerate(credits) if scoring.reaches(credit, THRESHOLD)}
        firsts = _first_suppliers(task, verdicts, credited)
        asked = range(len(response.units)) if thorough else sorted(firsts)
        labels = await each(self._label(task, response.units[unit]) for unit in asked)
        return Review(THRESHOLD, frozenset(credited - firsts), dict(zip(asked, labels, strict=True)))

    async def label_units(
        self, task: Task, response: Response, unit_criteria: Sequence[str] = ()
    ) -> tuple[UnitVerdict, ...]:
        if unit_criteria:
            raise self._unable("apply unit criteria")
        verdicts = await self.coverage(task, response)
        labels = await each(self._label(task, unit) for unit in response.units)
        firsts = _first_suppliers(task, verdicts, range(len(labels)))
        suppliers = {unit for verdict in verdicts for unit in verdict.units or ()}
        return tuple(
            UnitVerdict(unit in firsts, label.correctness, unit in suppliers - firsts, reason=label.reason)
            for unit, label in enumerate(labels)
        )

    async def _label(self, task: Task, unit: Unit) -> Label:
        facts = [c.text for c in task.criteria if c.weight > 0 and not c.added]
        facts += [task.reference] if task.reference else []
        claims = [_in_context(unit), *([unit.context] if unit.context else [])]
        pairs = [Pair(fact, claim) for fact in facts for claim in claims]
        for pair, relation in zip(pairs, await self._pool.relate(pairs), strict=True):
            if relation.contradicts > CONTRADICTS:
                return Label("incorrect", f"Contradicts: {pair.premise}")
        return Label("correct")


def _load(path: str, revision: str | None) -> PairModel:
    try:
        from forkrl.grading.nli.model import EntailmentModel
    except ModuleNotFoundError as error:
        raise GraderError(f"an NLI grader needs {error.name}: pip install 'forkrl[pipeline]'") from error
    return EntailmentModel(path, revision)


def _in_context(unit: Unit) -> str:
    return " ".join(f"{unit.context} {unit.text}".split())


def _first_suppliers(task: Task, verdicts: Sequence[CriterionVerdict], among: Iterable[int]) -> set[int]:
    allowed = set(among)
    return {
        min(units)
        for criterion, verdict in zip(task.criteria, verdicts, strict=True)
        if verdict.met and criterion.weight > 0 and not criterion.added
        if (units := allowed.intersection(verdict.units or ()))
    }
