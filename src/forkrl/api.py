"""Grading and training from a user's own Python."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from forkrl.blocking import run_blocking
from forkrl.datasets import make_task
from forkrl.errors import InputError
from forkrl.grading.base import Grader
from forkrl.grading.chain import grade_credit, grade_direct, read_response
from forkrl.grading.failures import TRAINING_FAILURE_LIMIT
from forkrl.grading.verdicts import Grade, Method
from forkrl.rewards import Reward
from forkrl.rewards.options import check_grader, make_reward
from forkrl.rewards.trl import DEADLINE_SECONDS, TrlReward
from forkrl.units import Splitter, final_answer

Prompt = str | Sequence[Mapping[str, Any]]
Rubrics = Sequence[Mapping[str, Any] | str]


async def agrade(
    grader: Grader,
    prompt: Prompt,
    rubrics: Rubrics,
    response: str,
    *,
    reference: str | None = None,
    method: Method = "credit",
    units: Splitter = "sentences",
) -> Grade:
    """Recall, precision and every verdict behind them. A failed grade raises `GradeFailure`."""
    check_grader(grader)
    if not isinstance(response, str):
        raise InputError(f"the response must be text, not {type(response).__name__}")
    for name, value, allowed in (("method", method, Method), ("units", units, Splitter)):
        if value not in get_args(allowed):
            raise InputError(f"`{name}` must be one of {', '.join(get_args(allowed))}, not {value!r}")
    task = make_task(prompt, rubrics, reference)
    answer = await read_response(grader, task, final_answer(response), units)
    if method == "direct":
        return await grade_direct(grader, task, answer)
    return await grade_credit(grader, task, answer, thorough=True)


def grade(
    grader: Grader,
    prompt: Prompt,
    rubrics: Rubrics,
    response: str,
    *,
    reference: str | None = None,
    method: Method = "credit",
    units: Splitter = "sentences",
) -> Grade:
    """`agrade`, blocking. It also works where an event loop is running, as in a notebook."""
    check_grader(grader)
    work = agrade(grader, prompt, rubrics, response, reference=reference, method=method, units=units)
    return run_blocking(work, grader)


def trl_reward(
    reward: str | type[Reward],
    grader: Grader,
    *,
    deadline: float | None = DEADLINE_SECONDS,
    failure_limit: float | None = TRAINING_FAILURE_LIMIT,
    log_sample: int = 0,
    tokenizer: Any = None,
    **settings: Any,
) -> TrlReward:
    """A reward function for TRL, for a data set with the columns `prompt` and `rubrics`.

    `settings` are a run's: `beta`, `aggregation`, `units`, `penalty`, `penalty_chars` and `options`.
    """
    if (deadline is not None and not deadline > 0) or log_sample < 0:
        raise InputError("`deadline` must be above 0, and `log_sample` 0 or more")
    if failure_limit is not None and not 0 <= failure_limit <= 1:
        raise InputError("`failure_limit` is a share of a step: give a number from 0 to 1, or None")
    return TrlReward(
        make_reward(reward, grader, settings),
        deadline=deadline,
        log_sample=log_sample,
        failure_limit=failure_limit,
        tokenizer=tokenizer,
        probe=True,
    )
