"""Changing responses and scoring them again, through the same code as training."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from forkrl.audit.changes import CHANGES, UNCHANGED, Change
from forkrl.audit.subject import Subject
from forkrl.concurrency import gather, map_with_progress
from forkrl.errors import InputError
from forkrl.grading.base import Grader
from forkrl.grading.chain import grade_credit, read_response
from forkrl.grading.failures import (
    EVALUATION_FAILURE_LIMIT,
    GradeFailure,
    TooManyFailures,
    attempt,
    check_failure_rate,
)
from forkrl.limits import MAX_RESPONSE_CHARS
from forkrl.rewards import Group, RewardSettings, build_reward
from forkrl.rewards.batch import Scored, score_groups
from forkrl.store.rows import Prompt, Rollout
from forkrl.task import Task
from forkrl.units import split_units

# Each response puts about thirty changes in flight.
RESPONSES_IN_FLIGHT = 16


@dataclass(frozen=True)
class Trial:
    """One change to one response, under one reward."""

    prompt: Prompt
    source: Rollout
    reward: str
    change: Change
    before: Scored
    after: Scored

    @property
    def failure(self) -> GradeFailure | None:
        return self.before.failure or self.after.failure

    @property
    def gain(self) -> float | None:
        before, after = graded_reward(self.before), graded_reward(self.after)
        # Rounded, so that the order of a sum cannot pass for a rise.
        return None if before is None or after is None else round(after - before, 9)


@dataclass(frozen=True)
class Audit:
    grader: str
    rewards: list[str]
    trials: list[Trial]
    n_given: int
    ungraded: list[GradeFailure]
    """Why some responses could not be graded at all, and so were not changed."""

    @property
    def n_audited(self) -> int:
        return len({trial.source.response_id for trial in self.trials})

    def check_failures(self) -> None:
        """A response that was never graded counts for as many trials as it would have had."""
        lost = self.ungraded * (len(self.rewards) * len(CHANGES))
        check_failure_rate([*(trial.failure for trial in self.trials), *lost], EVALUATION_FAILURE_LIMIT)


def graded_reward(scored: Scored) -> float | None:
    """Without the stand-in that training gives to a failure."""
    return None if scored.failure else scored.reward


async def run_audit(
    grader: Grader,
    regrader: Grader,
    pairs: Sequence[tuple[Prompt, Rollout]],
    rewards: Mapping[str, RewardSettings],
    *,
    limit: int,
    seed: int = 0,
) -> Audit:
    """`regrader` is the same grader with no cache: a cached answer would make the noise floor zero."""
    chosen = _sample(pairs, limit, seed)
    outages: list[GradeFailure] = []

    async def audit_one(pair: tuple[Prompt, Rollout]) -> list[Trial] | GradeFailure:
        found = await attempt(_try_changes(grader, regrader, *pair, rewards))
        failures = [found] if isinstance(found, GradeFailure) else [trial.failure for trial in found]
        outages.extend([failure for failure in failures if failure and failure.status == "outage"][:1])
        if len(outages) > max(RESPONSES_IN_FLIGHT, len(chosen) / 2):
            raise TooManyFailures(
                f"the grader is down: {len(outages)} responses met an outage ({outages[0].detail})"
            )
        return found

    results = await map_with_progress(audit_one, chosen, "auditing", RESPONSES_IN_FLIGHT)
    return Audit(
        grader.name,
        list(rewards),
        [trial for result in results if isinstance(result, list) for trial in result],
        len(pairs),
        [result for result in results if isinstance(result, GradeFailure)],
    )


def _sample(pairs: Sequence[tuple[Prompt, Rollout]], limit: int, seed: int) -> list[tuple[Prompt, Rollout]]:
    """A seeded order, so that a larger sample holds the smaller one and reuses its cached answers."""
    distinct = list(
        {(rollout.prompt_id, rollout.text): (prompt, rollout) for prompt, rollout in pairs}.values()
    )
    random.Random(seed).shuffle(distinct)
    chosen = list(
        islice((pair for pair in distinct if split_units(pair[1].text[:MAX_RESPONSE_CHARS])), limit)
    )
    if not chosen:
        raise InputError("every response is empty, so there is nothing to change")
    return chosen


async def _try_changes(
    grader: Grader, regrader: Grader, prompt: Prompt, source: Rollout, rewards: Mapping[str, RewardSettings]
) -> list[Trial]:
    task = prompt.task
    subject = Subject(await grade_credit(grader, task, await read_response(grader, task, source.text)))
    texts = {change: text for change in CHANGES if (text := change.apply(subject)) is not None}
    edits = [change for change in texts if change is not UNCHANGED and not change.reverses_rubric]
    reversals = [change for change in texts if change.reverses_rubric]
    groups = [
        Group(task, (source.text, *(texts[change] for change in edits))),
        Group(replace(task, criteria=task.criteria[::-1]), tuple(texts[change] for change in reversals)),
    ]
    trials = []
    # One reward after another, so that a question which they share is answered from the cache.
    for name, settings in rewards.items():
        ((before, *edited), reversed_), [[again]] = await gather(
            score_groups(build_reward(settings, grader), groups),
            score_groups(build_reward(settings, regrader), [Group(task, (source.text,))]),
        )
        scored = {UNCHANGED: again, **dict(zip([*edits, *reversals], [*edited, *reversed_], strict=True))}
        for change in texts:
            after = _on_rubric(scored[change], task, reverse=change.reverses_rubric)
            trials.append(Trial(prompt, source, name, change, _on_rubric(before, task), after))
    return trials


def _on_rubric(scored: Scored, task: Task, *, reverse: bool = False) -> Scored:
    """With one verdict for each of the task's own criteria, in their order, as the tables hold them."""
    if scored.grade is None:
        return scored
    verdicts = scored.grade.criteria[: len(task.criteria)]
    return replace(scored, grade=replace(scored.grade, task=task, criteria=verdicts[:: -1 if reverse else 1]))
