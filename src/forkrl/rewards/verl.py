"""A reward as a function for verl, which has no way to say that a response has no reward."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from threading import Lock
from typing import Any

from forkrl.blocking import run_blocking, submit
from forkrl.datasets.cells import as_structure, fields_of, is_blank
from forkrl.datasets.layouts import PROMPT
from forkrl.datasets.rubrics import find_rubric
from forkrl.errors import ForkrlError, InputError
from forkrl.grading.failures import TRAINING_FAILURE_LIMIT, GradeFailure, check_failure_rate
from forkrl.grading.settings import ChatGraderSettings
from forkrl.rewards import Group, Reward, RewardSettings
from forkrl.rewards.batch import Scored, score_groups
from forkrl.rewards.options import checked, make_reward
from forkrl.rewards.rows import group_from_row
from forkrl.rewards.trl import DEADLINE_SECONDS
from forkrl.units import final_answer

Result = dict[str, float | str]

# One response at a time shows no step, so the failure limit is held over this many of the latest.
WINDOW = 256


async def compute_score(
    data_source: str, solution_str: str, ground_truth: Any, extra_info: Any = None, **options: Any
) -> Result:
    """For the managers of verl's reward loop, which await it."""
    scorer = _scorer(options)
    work = scorer.score_one(solution_str, ground_truth, extra_info)
    return await asyncio.wrap_future(submit(work, scorer.reward.grader))


def compute_score_sync(
    data_source: str, solution_str: str, ground_truth: Any, extra_info: Any = None, **options: Any
) -> Result:
    scorer = _scorer(options)
    return run_blocking(scorer.score_one(solution_str, ground_truth, extra_info), scorer.reward.grader)


def compute_score_batch(
    data_sources: Sequence[str],
    solution_strs: Sequence[str],
    ground_truths: Sequence[Any],
    extra_infos: Sequence[Any],
    **options: Any,
) -> list[Result]:
    """For the `batch` manager. It sees whole groups, so the failure rules hold in full."""
    scorer = _scorer(options)
    return run_blocking(scorer.score_batch(solution_strs, ground_truths, extra_infos), scorer.reward.grader)


class VerlScorer:
    def __init__(self, reward: Reward, opens_thinking: bool) -> None:
        self.reward, self.opens_thinking = reward, opens_thinking
        self.latest: deque[GradeFailure | None] = deque([None] * WINDOW, WINDOW)
        self._probing = asyncio.Lock()
        self._is_probed = False

    async def score_one(self, solution: str, ground_truth: Any, extra_info: Any) -> Result:
        if self.reward.reads_group:
            raise InputError(f"`{self.reward.settings.reward}` reads a whole group: use compute_score_batch")
        group = _group(ground_truth, extra_info)
        [[scored]] = await self._score([replace(group, texts=(self._answer(solution),))])
        if scored.status == "outage":
            # Any number would give it an advantage or a penalty that it did not earn.
            raise ForkrlError(f"the grader is unreachable, and verl cannot skip a response: {scored.failure}")
        self.latest.append(scored.failure)
        if scored.failure:
            check_failure_rate(self.latest, TRAINING_FAILURE_LIMIT)
        return _result(scored, self.reward.lowest(scored.response.text))

    async def score_batch(
        self, solutions: Sequence[str], ground_truths: Sequence[Any], extra_infos: Sequence[Any]
    ) -> list[Result]:
        # verl reorders a batch to balance its ranks, so a group's rows may lie anywhere.
        rows: dict[Group, list[int]] = defaultdict(list)
        for row, (_, truth, extra) in enumerate(zip(solutions, ground_truths, extra_infos, strict=True)):
            rows[_group(truth, extra)].append(row)
        groups = await self._score(
            [replace(g, texts=tuple(self._answer(solutions[row]) for row in own)) for g, own in rows.items()]
        )
        check_failure_rate([scored.failure for group in groups for scored in group], TRAINING_FAILURE_LIMIT)
        results: dict[int, Result] = {}
        for own, group in zip(rows.values(), groups, strict=True):
            # The group's mean is the one reward that has no advantage.
            neutral = fmean([scored.reward for scored in group if scored.reward is not None] or [0.0])
            results |= {row: _result(scored, neutral) for row, scored in zip(own, group, strict=True)}
        return [results[row] for row in range(len(solutions))]

    def _answer(self, solution: str) -> str:
        return final_answer(solution, opened=self.opens_thinking)

    async def _score(self, groups: Sequence[Group]) -> list[list[Scored]]:
        async with self._probing:
            if not self._is_probed:
                await self.reward.grader.probe()
                self._is_probed = True
        scored = await score_groups(self.reward, groups, deadline=DEADLINE_SECONDS)
        # Nothing here stores usage, and it would grow for as long as training lasts.
        self.reward.grader.take_usage()
        return scored


def _result(scored: Scored, stand_in: float) -> Result:
    """verl averages each number and needs the same keys every time, so nothing here can be missing."""
    score = stand_in if scored.reward is None else scored.reward
    return {"score": score, "failed": float(scored.failure is not None), "status": scored.status}


def _group(ground_truth: Any, extra_info: Any) -> Group:
    """verl passes neither `prompt` nor the rest of `reward_model`, so both must be in these two."""
    row = {key: value for key, value in (extra_info or {}).items() if value is not None}
    if find_rubric(fields_of(row)) is None and not is_blank(ground_truth):
        truth = (
            as_structure(ground_truth, "`ground_truth`") if isinstance(ground_truth, str) else ground_truth
        )
        row = {**(truth if isinstance(truth, Mapping) else {"rubrics": truth}), **row}
    if not any(name in fields_of(row) for name in PROMPT):
        raise InputError("verl does not pass the prompt to a reward: copy it into `extra_info` as `prompt`")
    return group_from_row(row)


_scorers: dict[str, VerlScorer] = {}
_building = Lock()


def _scorer(options: dict[str, Any]) -> VerlScorer:
    """One for each set of options, since verl passes them again with every response."""
    options.pop("reward_model_tokenizer", None)
    if address := options.pop("reward_router_address", None):
        options.setdefault("base_url", f"http://{address}/v1")
    key = repr(sorted(options.items()))
    with _building:
        if key not in _scorers:
            _scorers[key] = _build(options)
        return _scorers[key]


def _build(options: dict[str, Any]) -> VerlScorer:
    from forkrl.grading.chat import ChatGrader

    opens_thinking = options.pop("template_opens_thinking", None)
    if not isinstance(opens_thinking, bool):
        raise InputError(
            "set `template_opens_thinking` in reward_kwargs: true if the policy's chat template ends the "
            "prompt with <think>, else false. verl does not show it, and thinking must not be graded"
        )
    of_reward = {name: options.pop(name) for name in RewardSettings.model_fields if name in options}
    settings = checked(ChatGraderSettings, options)
    if settings.is_served:
        raise InputError("set `base_url` in reward_kwargs to the grader's endpoint")
    grader = ChatGrader.from_settings(settings.model, settings)
    return VerlScorer(make_reward(of_reward.pop("reward", "fork"), grader, of_reward), opens_thinking)
