"""Responses to the training prompts that some rewards compare with: the base policy's and `standard`'s."""

from dataclasses import dataclass
from typing import Literal

from forkrl.config.identity import policy_identity, run_identity
from forkrl.config.study import Study
from forkrl.errors import ForkrlError, InputError
from forkrl.generation import Sampling
from forkrl.grading.failures import EVALUATION_FAILURE_LIMIT
from forkrl.stages.policy import write_responses
from forkrl.store.finished import Work
from forkrl.store.layout import BASE
from forkrl.store.rows import Tables, read_rollouts
from forkrl.task import Task

# The second sample is a spare, for when the first is blank.
SAMPLES = 2


@dataclass(frozen=True)
class PreparedResponses:
    study: Study
    dataset: str
    what: Literal["baselines", "offline"]
    tasks: list[Task]

    def make(self) -> None:
        work = self.work()
        if work.is_finished:
            return
        work.begin()
        run, step = self._policy()
        stage = "baseline" if self.what == "baselines" else "offline"
        write_responses(self.study, run, step, stage, self.tasks, self._sampling(), work.folder)
        answered, tables = self.texts(), Tables("unprepared")
        blank = [task.prompt_id for task in self.tasks if task.prompt_id not in answered]
        for prompt_id in blank:
            tables.add("unprepared", prompt_id=prompt_id, what=self.what, status="empty", detail="no answer")
        tables.write(work.folder)
        if len(blank) > EVALUATION_FAILURE_LIMIT * len(self.tasks):
            raise ForkrlError(
                f"{run} gave no answer to {len(blank)} of {len(self.tasks)} prompts, above the limit of "
                f"{EVALUATION_FAILURE_LIMIT:.0%}. If it thinks first, raise training.max_response_tokens."
            )
        work.finish()

    def work(self) -> Work:
        study, (run, _) = self.study, self._policy()
        policy = policy_identity(study) if run == BASE else run_identity(study, study.run(run))
        folder = study.layout.prepared(self.dataset, self.what)
        prompts = [(task.prompt_id, task.messages) for task in self.tasks]
        return Work(folder, prompts, policy, self._sampling(), study.training_of(run).base_dtype)

    def texts(self) -> dict[str, str]:
        """Each prompt's first response that is not blank."""
        rollouts = read_rollouts(self.study.layout.prepared(self.dataset, self.what))
        return {rollout.prompt_id: rollout.text for rollout in reversed(rollouts) if rollout.text.strip()}

    def _policy(self) -> tuple[str, int]:
        if self.what == "baselines":
            return BASE, 0
        if (standard := self.study.standard_run(self.dataset)) is None:
            raise InputError(f"offline criteria need a `standard` run on {self.dataset}: add one")
        return standard.name, standard.training.steps

    def _sampling(self) -> Sampling:
        """As in training, so that an untrained policy ties with its baseline on average."""
        training = self.study.training_of(self._policy()[0])
        return Sampling(training.temperature, training.max_response_tokens, SAMPLES)
