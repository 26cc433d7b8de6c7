"""A reward as a function for TRL's `GRPOTrainer`."""

import random
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from forkrl.blocking import run_blocking
from forkrl.errors import ForkrlError, InputError
from forkrl.grading.failures import TRAINING_FAILURE_LIMIT
from forkrl.grading.verdicts import Usage
from forkrl.rewards.base import Group, Reward
from forkrl.rewards.batch import Scored, score_groups
from forkrl.rewards.completions import AnswerReader
from forkrl.rewards.metrics import StepMetrics
from forkrl.rewards.ranks import all_gather, find_groups
from forkrl.rewards.rows import group_from_row

# Well under the 1,800 s after which ranks that wait for each other give up.
DEADLINE_SECONDS = 1200.0


@dataclass(frozen=True, slots=True)
class ScoredBatch:
    """The groups that this rank scored. `positions` and `finish_reasons` have the shape of `groups`."""

    step: int
    groups: list[list[Scored]]
    positions: list[list[int]]
    """Each response's index in the whole step's batch."""
    finish_reasons: list[list[str | None]]
    usage: list[Usage]
    metrics: StepMetrics
    """Over all ranks."""
    seconds: float


@dataclass(frozen=True, slots=True)
class _Answer:
    key: str
    """The same on every rank for rows of one prompt and rubric."""
    text: str
    finish_reason: str | None


@dataclass(frozen=True, slots=True)
class _Share:
    rewards: dict[int, float | None]
    metrics: StepMetrics


class TrlReward:
    """Every rank must call it at each step, as the trainer does.

    A group that spans ranks is scored whole by the rank that holds its first row, since elicited
    criteria and the lowest reward in a group depend on all of it.
    """

    def __init__(
        self,
        reward: Reward,
        *,
        group_for: Callable[[Mapping[str, Any]], Group] = group_from_row,
        deadline: float | None = DEADLINE_SECONDS,
        log_sample: int = 0,
        failure_limit: float | None = TRAINING_FAILURE_LIMIT,
        on_batch: Callable[[ScoredBatch], None] | None = None,
        tokenizer: Any = None,
        probe: bool = False,
    ) -> None:
        self.__name__ = reward.settings.reward.rpartition(":")[2]
        self.reward, self.group_for, self.on_batch = reward, group_for, on_batch
        self.deadline, self.log_sample, self.failure_limit = deadline, log_sample, failure_limit
        self.tokenizer = tokenizer
        self._must_probe = probe
        self._calls = 0

    def __call__(
        self,
        prompts: Sequence[Any],
        completions: Sequence[Any],
        completion_ids: Sequence[Sequence[int]] | None = None,
        *,
        trainer_state: Any = None,
        log_metric: Callable[[str, float], None] | None = None,
        **columns: Any,
    ) -> list[float | None]:
        started = time.monotonic()
        self._calls += 1
        step = trainer_state.global_step + 1 if trainer_state is not None else self._calls
        # TRL passes neither its tokenizer nor its group size, but `log_metric` is a method of the trainer.
        trainer = getattr(log_metric, "__self__", None)
        templates, answers = self._read(prompts, completions, completion_ids, columns, trainer)

        by_rank, rank = all_gather(answers)
        offset = sum(map(len, by_rank[:rank]))
        answers = [answer for share in by_rank for answer in share]
        spans = find_groups([answer.key for answer in answers], _group_size(trainer))
        own = [span for span in spans if offset <= span.start < offset + len(prompts)]
        groups = [
            replace(templates[span.start - offset], texts=tuple(answers[i].text for i in span), step=step)
            for span in own
        ]
        sample = set(random.Random(step).sample(range(len(answers)), min(self.log_sample, len(answers))))
        own_sample = sum(position in sample for span in own for position in span)
        try:
            scored = run_blocking(self._score(groups, own_sample, step), self.reward.grader)
        except ForkrlError as error:
            all_gather(error)
            raise

        usage = self.reward.grader.take_usage()
        reasons = [[answers[position].finish_reason for position in span] for span in own]
        cut = (reason == "length" for group in reasons for reason in group if reason)
        given = {
            i: s.reward
            for span, group in zip(own, scored, strict=True)
            for i, s in zip(span, group, strict=True)
        }
        rewards, metrics = _join(_Share(given, StepMetrics.of(scored, cut, usage)))
        for name, value in metrics.figures().items():
            if log_metric and value is not None:
                log_metric(f"{self.__name__}/{name}", value)
        if self.on_batch:
            positions = [list(span) for span in own]
            self.on_batch(
                ScoredBatch(step, scored, positions, reasons, usage, metrics, time.monotonic() - started)
            )
        if self.failure_limit is not None:
            metrics.check(self.failure_limit)
        if len(getattr(trainer, "reward_funcs", ())) > 1:
            _fill_outages_with_group_mean(rewards, spans)
        return [rewards[offset + row] for row in range(len(prompts))]

    async def _score(self, groups: Sequence[Group], log_sample: int, step: int) -> list[list[Scored]]:
        if self._must_probe:
            await self.reward.grader.probe()
            self._must_probe = False
        return await score_groups(
            self.reward, groups, deadline=self.deadline, log_sample=log_sample, seed=step
        )

    def _read(
        self,
        prompts: Sequence[Any],
        completions: Sequence[Any],
        completion_ids: Sequence[Sequence[int]] | None,
        columns: Mapping[str, Any],
        trainer: Any,
    ) -> tuple[list[Group], list[_Answer]]:
        if len(prompts) != len(completions):
            raise InputError(f"there are {len(prompts)} prompts but {len(completions)} completions")
        processor = self.tokenizer or getattr(trainer, "processing_class", None)
        tokenizer = getattr(processor, "tokenizer", processor)
        reader = AnswerReader(tokenizer, getattr(trainer, "chat_template_kwargs", None))
        per_row = {k: v for k, v in columns.items() if isinstance(v, list | tuple) and len(v) == len(prompts)}
        templates, answers, previous = [], [], None
        for index, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            row = {"prompt": prompt, **{name: values[index] for name, values in per_row.items()}}
            if row != previous:
                previous, template, opened = row, self.group_for(row), reader.opens_thinking(prompt)
                key = f"{template.task.prompt_id}/{zlib.crc32(repr(template).encode())}"
            ids = completion_ids[index] if completion_ids else None
            templates.append(template)
            answers.append(
                _Answer(key, reader.answer(completion, ids, opened), _finish_reason(ids, trainer, tokenizer))
            )
        return templates, answers


def _join(share: _Share) -> tuple[dict[int, float | None], StepMetrics]:
    rewards: dict[int, float | None] = {}
    metrics = StepMetrics()
    other: _Share | ForkrlError
    for other in all_gather(share)[0]:
        if isinstance(other, ForkrlError):
            raise other
        rewards |= other.rewards
        metrics += other.metrics
    return rewards, metrics


def _fill_outages_with_group_mean(rewards: dict[int, float | None], groups: Iterable[Sequence[int]]) -> None:
    """Beside another reward function TRL counts None as 0. The mean gives no advantage either way."""
    for group in groups:
        if known := [reward for position in group if (reward := rewards[position]) is not None]:
            rewards |= {position: fmean(known) for position in group if rewards[position] is None}


def _group_size(trainer: Any) -> int | None:
    if not hasattr(trainer, "num_generations"):
        return None
    return int(trainer.num_generations if trainer.model.training else trainer.num_generations_eval)


def _finish_reason(token_ids: Sequence[int] | None, trainer: Any, tokenizer: Any) -> str | None:
    if not token_ids or tokenizer is None:
        return None
    endings = (*getattr(trainer, "eos_token_ids", ()), tokenizer.eos_token_id, tokenizer.pad_token_id)
    return "stop" if token_ids[-1] in endings else "length"
