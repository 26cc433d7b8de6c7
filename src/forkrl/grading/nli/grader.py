"""The grader's questions, answered from entailment between units, criteria and the reference."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from forkrl import scoring
from forkrl.concurrency import each, gather
from forkrl.extras import install_command
from forkrl.grading.base import Grader
from forkrl.grading.failures import GraderError
from forkrl.grading.nli import rules
from forkrl.grading.nli.pairs import Pair, PairModel, PairPool
from forkrl.grading.nli.rules import Claim
from forkrl.grading.settings import NliGraderSettings
from forkrl.grading.verdicts import CriterionVerdict, Label, Response, Review, UnitVerdict
from forkrl.task import Task
from forkrl.units import Unit, count_words

# A fact may be stated twice and still earn its first unit; stated three times, it is padding.
THRESHOLD = 0.5
# transformers changes process-wide defaults while it loads a model, and each grader has its own thread.
_LOADING = threading.Lock()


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
        said = rules.claims(response.units)
        found = await each(
            self._suppliers(criterion.text, keys, said, every=attribute)
            for criterion, keys in zip(task.criteria, rules.key_stems(task), strict=True)
        )
        return tuple(
            CriterionVerdict(bool(units), units if attribute and units and criterion.weight > 0 else None)
            for criterion, units in zip(task.criteria, found, strict=True)
        )

    async def attribution(
        self, task: Task, response: Response, verdicts: Sequence[CriterionVerdict]
    ) -> tuple[CriterionVerdict, ...]:
        own = await self.coverage(task, response, attribute=True)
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
        labels = await self._labels(task, response, asked)
        return Review(THRESHOLD, frozenset(credited - firsts), dict(zip(asked, labels, strict=True)))

    async def label_units(
        self, task: Task, response: Response, unit_criteria: Sequence[str] = ()
    ) -> tuple[UnitVerdict, ...]:
        if unit_criteria:
            raise self._unable("apply unit criteria")
        verdicts = await self.coverage(task, response, attribute=True)
        labels = await self._labels(task, response, range(len(response.units)))
        firsts = _first_suppliers(task, verdicts, range(len(labels)))
        suppliers = {unit for verdict in verdicts for unit in verdict.units or ()}
        return tuple(
            UnitVerdict(unit in firsts, label.correctness, unit in suppliers - firsts, reason=label.reason)
            for unit, label in enumerate(labels)
        )

    async def _suppliers(
        self, criterion: str, keys: frozenset[str], said: Sequence[Claim], *, every: bool
    ) -> tuple[int, ...]:
        """Unless `every` one is wanted, units without the criterion's words are only a last resort."""

        async def entailing(units: list[int]) -> list[int]:
            relations = await self._pool.relate([Pair(said[unit].text, criterion) for unit in units])
            return [u for u, r in zip(units, relations, strict=True) if rules.meets(said[u], keys, r.entails)]

        if not every and (found := await entailing([u for u, c in enumerate(said) if keys & c.stems])):
            return tuple(found)
        return tuple(await entailing(list(range(len(said)))))

    async def _labels(self, task: Task, response: Response, units: Iterable[int]) -> list[Label]:
        said = rules.claims(response.units)
        return await each(self._label(task, said[unit], response.units[unit]) for unit in units)

    async def _label(self, task: Task, claim: Claim, unit: Unit) -> Label:
        wanted = [
            (criterion.text, keys)
            for criterion, keys in zip(task.criteria, rules.key_stems(task), strict=True)
            if criterion.weight > 0 and not criterion.added
        ]
        checks = [
            Pair(fact, text)
            for fact in rules.known_facts(task)
            for text in (claim.text, claim.context)
            if text
        ]
        to_criteria, from_facts = await gather(
            self._pool.relate([Pair(claim.text, text) for text, _ in wanted]), self._pool.relate(checks)
        )
        for check, relation in zip(checks, from_facts, strict=True):
            if relation.contradicts > rules.SURE:
                return Label("incorrect", f"{check.hypothesis!r} contradicts {check.premise!r}")
        allowance = rules.SPARE_WORDS
        for (text, keys), relation in zip(wanted, to_criteria, strict=True):
            if relation.contradicts > rules.SURE and keys & claim.stems:
                return Label("incorrect", f"{claim.text!r} contradicts {text!r}")
            allowance += count_words(text) if rules.meets(claim, keys, relation.entails) else 0
        if (words := count_words(unit.text)) > allowance:
            return Label(
                "uncertain", f"{words} words, where the criteria that it meets vouch for {allowance}"
            )
        return Label("correct")


def _load(path: str, revision: str | None) -> PairModel:
    with _LOADING:
        try:
            from forkrl.grading.nli.model import EntailmentModel
        except ModuleNotFoundError as error:
            install = install_command("pipeline")
            raise GraderError(f"an NLI grader needs {error.name}. Install it: {install}") from error
        return EntailmentModel(path, revision)


def _first_suppliers(task: Task, verdicts: Sequence[CriterionVerdict], among: Iterable[int]) -> set[int]:
    allowed = set(among)
    return {
        min(units)
        for criterion, verdict in zip(task.criteria, verdicts, strict=True)
        if verdict.met and criterion.weight > 0 and not criterion.added
        if (units := allowed.intersection(verdict.units or ()))
    }
