"""Recording, saving and stopping a run, in step across its processes."""

import sys
import time
from collections.abc import Callable

from forkrl.grading.failures import TooManyFailures
from forkrl.rewards.metrics import StepMetrics
from forkrl.rewards.ranks import all_gather
from forkrl.rewards.trl import ScoredBatch
from forkrl.store.files import Row
from forkrl.training import checkpoints, history, saved
from forkrl.training.job import Job
from forkrl.training.recorder import Recorder
from forkrl.training.stopping import Stopped, WallClock


class Keeper:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        self.study, self.run, self.recorder = job.study, job.study.run(job.run), recorder
        self.saved_step = job.saved_step
        self.generation_seconds = self.grading_seconds = 0.0
        self._clock = WallClock.until(job.end_time)
        self._asked: str | None = None
        self._metrics = StepMetrics()
        self._step_began = 0.0

    def ask_to_stop(self, cause: str) -> None:
        self._asked = cause

    def cause_to_stop(self, *, before_step: bool = False) -> str | None:
        """As this process alone sees it."""
        is_up = self._clock.is_up(before_step=before_step)
        return self._asked or ("the job is near its wall time" if is_up else None)

    def stop_if_asked(self, *, before_step: bool = False) -> None:
        """Every process must call it at the same point, and all stop if any has cause."""
        causes, _ = all_gather(self.cause_to_stop(before_step=before_step))
        if cause := next(filter(None, causes), None):
            raise Stopped(cause)

    def begin_step(self) -> None:
        self.stop_if_asked(before_step=True)
        self._step_began = time.monotonic()

    def take_batch(self, batch: ScoredBatch) -> None:
        self.recorder.add_batch(batch)
        self._metrics = batch.metrics
        try:
            batch.metrics.check()
        except TooManyFailures as error:
            # A cancelled job loses its grader too, and the cancellation is the cause.
            self.stop_if_asked()
            outage = any(failure.status in ("outage", "timeout") for failure in batch.metrics.failures)
            raise Stopped(f"in step {batch.step}, {error}", outage) from None

    def end_step(self, step: int) -> dict[str, float]:
        seconds = time.monotonic() - self._step_began
        self._clock.time_step(seconds)
        timings = {
            "generation_seconds": self.generation_seconds,
            "grading_seconds": self.grading_seconds,
            "update_seconds": seconds - self.generation_seconds - self.grading_seconds,
        }
        row = {"run": self.run.name, "step": step, **self._metrics.figures(), **timings}
        self.recorder.add_step(row)
        obstacle = history.learning_obstacle(self.recorder.steps)
        if self.recorder.rank == 0:
            print(_describe(row, self.run.training.steps), file=sys.stderr)
            if obstacle:
                print(f"warning: {obstacle}", file=sys.stderr)
        if history.never_learned(self.recorder.steps) and step < self.run.training.steps:
            raise Stopped(f"the run cannot learn. {obstacle}")
        return timings

    def is_due(self, step: int) -> bool:
        return step % self.run.training.save_every == 0 or step in self.study.evaluated_steps(self.run.name)

    def save(self, step: int, write_checkpoint: Callable[[], None]) -> None:
        """A checkpoint is sealed only once every process has written its rows and its share of the files."""
        if step <= self.saved_step:
            return
        started = time.monotonic()
        self.recorder.flush()
        all_gather("flushed")
        write_checkpoint()
        all_gather("written")
        if self.recorder.rank == 0:
            checkpoints.seal(checkpoints.checkpoint_path(self.study.layout.checkpoints(self.run.name), step))
            self.recorder.later(lambda: saved.settle(self.study, self.run, step))
        self.saved_step = step
        self._clock.time_save(time.monotonic() - started)


def _describe(row: Row, steps: int) -> str:
    shown = {
        "reward": "reward {:.3f}", "recall": "recall {:.3f}", "precision": "precision {:.3f}",
        "n_chars": "{:.0f} characters", "failure_rate": "{:.1%} failed", "cut_rate": "{:.0%} cut",
        "cache_hit_rate": "{:.0%} cached", "generation_seconds": "generation {:.1f} s",
        "grading_seconds": "grading {:.1f} s", "update_seconds": "update {:.1f} s",
    }  # fmt: skip
    figures = (form.format(row[name]) for name, form in shown.items() if row[name] is not None)
    return f"{row['run']} step {row['step']} of {steps}: {', '.join(figures)}"
