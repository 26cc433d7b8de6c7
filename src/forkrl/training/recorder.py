"""Turning a step into table rows, on a thread of its own so that the trainer does not wait for the disk."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from forkrl.grading.verdicts import Usage
from forkrl.rewards.base import Group
from forkrl.rewards.trl import ScoredBatch
from forkrl.store.files import Row
from forkrl.store.rows import Rollout, Tables
from forkrl.training import history, parts


class Recorder:
    def __init__(
        self, training: Path, run: str, grader: str, rank: int, prepared: Mapping[str, Group]
    ) -> None:
        self.training, self.run, self.grader, self.rank = training, run, grader, rank
        self.prepared = prepared
        self.steps = history.read_steps(training)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="recorder")
        self._queued: deque[Future[None]] = deque()

    def add_batch(self, batch: ScoredBatch) -> None:
        self.later(lambda: parts.write_part(self.training, batch.step, self.rank, self._tables(batch).rows))

    def add_unused_requests(self, step: int, usage: Sequence[Usage]) -> None:
        """Those of a step whose grading was broken off."""
        if usage:
            tables = Tables()
            tables.add_usage(usage, "train", self.run, step)
            self.later(lambda: parts.write_part(self.training, step, self.rank, tables.rows))

    def add_step(self, step: Row) -> None:
        steps = self.steps = [*self.steps, step]
        if self.rank == 0:
            self.later(lambda: history.write_steps(self.training, steps))

    def later(self, work: Callable[[], None]) -> None:
        """Queue `work` behind all earlier work, and raise any error that the earlier work met."""
        while self._queued and self._queued[0].done():
            self._queued.popleft().result()
        self._queued.append(self._thread.submit(work))

    def flush(self) -> None:
        while self._queued:
            self._queued.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.flush()

    def _tables(self, batch: ScoredBatch) -> Tables:
        tables = Tables(*parts.TABLES)
        for group, finish_reasons in zip(batch.groups, batch.finish_reasons, strict=True):
            prompt_id = group[0].group.task.prompt_id
            for sample, (scored, finish) in enumerate(zip(group, finish_reasons, strict=True)):
                text = scored.response.text
                rollout = Rollout.named(self.run, "train", batch.step, prompt_id, sample, text, finish)
                tables.add_rollout(rollout, scored.response.units)
                tables.add_grades(rollout, self.grader, scored.outcomes, reasons=scored.sampled)
                tables.add(
                    "rewards", response_id=rollout.response_id, reward=scored.reward, status=scored.status,
                    n_chars=len(text),
                )  # fmt: skip
            for criterion in _added_criteria(group[0].group, self.prepared[prompt_id]):
                tables.add("added_criteria", prompt_id=prompt_id, run=self.run, step=batch.step, **criterion)
        tables.add_usage(batch.usage, "train", self.run, batch.step)
        return tables


def _added_criteria(group: Group, prepared: Group) -> list[Row]:
    rows: list[Row] = [
        {"criterion": index, "level": "response", "text": criterion.text, "weight": criterion.weight}
        for index, criterion in enumerate(group.task.criteria)
        if criterion.added
    ]
    # Unit criteria that were made before training are already in a table.
    if group.unit_criteria != prepared.unit_criteria:
        rows += [
            {"criterion": index, "level": "unit", "text": text}
            for index, text in enumerate(group.unit_criteria)
        ]
    return rows
