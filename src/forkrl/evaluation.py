"""All that one grader says about one held-out response."""

from dataclasses import dataclass, field

from forkrl import scoring
from forkrl.concurrency import each, gather
from forkrl.config.study import Judge
from forkrl.grading.base import Grader
from forkrl.grading.chain import add_credit, grade_direct, read_response
from forkrl.grading.failures import GradeFailure, attempt
from forkrl.grading.verdicts import Grade, Method, Preference, Ratings
from forkrl.store.rows import Rollout, Tables
from forkrl.task import Task

BENCHMARKS = ("healthbench", "researchqa")


@dataclass(frozen=True, slots=True)
class Item:
    task: Task
    rollout: Rollout
    with_credit: bool = False
    base: Rollout | None = None
    judges: tuple[Judge, ...] = ()
    benchmark: str | None = None


@dataclass
class Findings:
    """Rows for the tables, and every outcome by kind, so that each kind has a failure rate of its own."""

    tables: Tables
    outcomes: dict[str, list[object]] = field(default_factory=dict)

    def status(self, kind: str, outcome: object) -> str:
        self.outcomes.setdefault(kind, []).append(outcome)
        return outcome.status if isinstance(outcome, GradeFailure) else "ok"


async def evaluate(grader: Grader, item: Item, findings: Findings) -> None:
    comparisons = (
        _compare(grader, item, item.base, judge, policy_first, findings)
        for judge in item.judges
        for policy_first in (True, False)
        if item.base
    )
    await gather(_grade(grader, item, findings), _score_officially(grader, item, findings), each(comparisons))


async def grade_both_ways(
    grader: Grader, task: Task, text: str, *, with_credit: bool = True
) -> dict[Method | None, Grade | GradeFailure]:
    async def directly() -> Grade:
        return await grade_direct(grader, task, await read_response(grader, task, text))

    direct = await attempt(directly())
    if not with_credit:
        return {"direct": direct}
    if isinstance(direct, GradeFailure):
        return {"direct": direct, "credit": direct}
    credit = await attempt(add_credit(grader, direct, thorough=True))
    return {"direct": direct, "credit": credit}


async def _grade(grader: Grader, item: Item, findings: Findings) -> None:
    outcomes = await grade_both_ways(grader, item.task, item.rollout.text, with_credit=item.with_credit)
    findings.tables.add_grades(item.rollout, grader.name, outcomes)
    # The credit chain only illustrates here: no table's number rests on it.
    findings.status("grades", outcomes["direct"])


async def _compare(
    grader: Grader, item: Item, base: Rollout, judge: Judge, policy_first: bool, findings: Findings
) -> None:
    sides = ("policy", "base") if policy_first else ("base", "policy")
    texts = {"policy": item.rollout.text, "base": base.text}
    first, second = (texts[side] for side in sides)
    outcome: Ratings | Preference | GradeFailure
    if judge == "ratings":
        outcome = await attempt(grader.rate(item.task, first, second))
    else:
        outcome = await attempt(grader.prefer(item.task, first, second))
    row: dict[str, object] = {"status": findings.status(judge, outcome)}
    if not isinstance(outcome, GradeFailure):
        row["winner"] = {"first": sides[0], "second": sides[1], "tie": "tie"}[outcome.winner]
        row["reason"] = outcome.reason
    if isinstance(outcome, Ratings):
        ratings = dict(zip(sides, (dict(outcome.first), dict(outcome.second)), strict=True))
        row |= {"ratings": ratings["policy"], "base_ratings": ratings["base"]}
    findings.tables.add(
        "preferences", response_id=item.rollout.response_id, base_response_id=base.response_id,
        grader=grader.name, judge=judge, shown_first=sides[0], **row,
    )  # fmt: skip


async def _score_officially(grader: Grader, item: Item, findings: Findings) -> None:
    task, text = item.task, item.rollout.text

    async def score() -> float:
        if item.benchmark == "researchqa":
            return scoring.researchqa_score(await grader.coverage_levels(task, text))
        verdicts = await grader.coverage_one_by_one(task, text)
        return scoring.healthbench_score(task.weights, [verdict.met for verdict in verdicts])

    if item.benchmark and max(task.weights) > 0:
        outcome = await attempt(score())
        findings.tables.add(
            "official_scores", response_id=item.rollout.response_id, grader=grader.name,
            benchmark=item.benchmark, score=None if isinstance(outcome, GradeFailure) else outcome,
            status=findings.status("official scores", outcome),
        )  # fmt: skip
