"""Each job of a study: what decides its result, what it waits for, and the GPUs that it needs."""

# ruff: noqa: B019 (there is one `Jobs` in a process, so the caches hold nothing that could be freed)

from collections.abc import Iterable
from functools import cache
from typing import Any

from forkrl.config.identity import (
    data_identity,
    fixed_grader,
    grader_identity,
    policy_identity,
    reward_identity,
)
from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.models import is_folder, model_folder_name
from forkrl.rewards import reward_class
from forkrl.store.layout import BASE
from forkrl.workflow.job import Job


class Jobs:
    def __init__(self, study: Study) -> None:
        self.study, self.layout = study, study.layout
        self._fixed = fixed_grader(study)
        self.training_graders = [self._fixed] if self._fixed else study.candidates
        """The graders of which one trains."""
        chat = {name: g for name, g in study.graders.items() if isinstance(g, ChatGraderSettings)}
        self.hosted = [name for name, grader in chat.items() if not grader.is_served]
        self._served = {name: grader.gpus for name, grader in chat.items() if grader.is_served}
        able = (name for name in study.evaluation.graders if name in chat)
        self.typing_grader = next(able, study.evaluation.graders[0])
        models = [(study.policy, study.policy_revision)]
        models += [(g.model, g.revision) for name, g in study.graders.items() if name not in self.hosted]
        self.downloads = {model_folder_name(*model): model for model in models if not is_folder(model[0])}

    @cache
    def fetch(self, model: str) -> Job:
        return Job("fetch", self.layout.models / model)

    @cache
    def data(self, dataset: str) -> Job:
        study = self.study
        # The stage checks that each prompt fits each grader, beside the longest response.
        graders = {name: grader_identity(study, name) for name in study.graders}
        caps = sorted({run.training.max_response_tokens for run in study.all_runs.values()})
        settings = (self._train_prompts(dataset), self._held_out(dataset), graders, caps)
        return Job("data", self.layout.data(dataset), settings, after=self._policy())

    @cache
    def sample(self) -> Job:
        if (selection := self.study.selection) is None:
            raise InputError("the study has no `selection`")
        dataset = selection.data or self.study.trained_datasets[0]
        settings = (selection.responses, selection.seed, self._train_prompts(dataset), self._sampling(BASE))
        after = [self.data(dataset), *self._policy()]
        return Job("sample", self.layout.sampled, settings, after=after, gpus=self._policy_gpus(BASE))

    @cache
    def judge(self, grader: str) -> Job:
        settings = (self.sample().key, grader_identity(self.study, grader), grader in self.study.candidates)
        after, gpus = [*self.sample().after, *self._weights([grader])], self._gpus([grader])
        return Job("judge", self.layout.judged(grader), settings, [self.sample()], after, gpus)

    @cache
    def select(self) -> Job:
        selection = self.study.selection
        names = [*selection.candidates, *selection.references] if selection else []
        judges = [self.sample(), *map(self.judge, names)]
        settings = (selection, [job.key for job in judges])
        return Job("select", self.layout.selection, settings, judges, self.sample().after)

    @cache
    def prepare(self, dataset: str, what: str) -> Job:
        folder, data, prompts = (
            self.layout.prepared(dataset, what),
            self.data(dataset),
            self._train_prompts(dataset),
        )
        if what == "types":
            grader = self.typing_grader
            settings = (self._held_out(dataset), grader_identity(self.study, grader))
            after, gpus = [data, *self._weights([grader])], self._gpus([grader])
            return Job("prepare", folder, settings, after=after, gpus=gpus)
        if what in ("baselines", "offline"):
            standard = self.study.standard_run(dataset) if what == "offline" else None
            after = [data, *self._policy(), *([self.train(standard.name)] if standard else [])]
            trained = standard and (reward_identity(standard), self._training_grader())
            sampled = (prompts, self._sampling(BASE), trained)
            return Job("prepare", folder, sampled, after=after, gpus=self._policy_gpus(BASE))
        compared = [self.prepare(dataset, w) for w in ("baselines", "offline") if what == "unit_criteria"]
        asked = (prompts, [job.key for job in compared])
        return Job("prepare", folder, **self._by_training_grader(asked, compared, dataset))

    @cache
    def train(self, run: str) -> Job:
        """No settings name its marker: a run whose settings changed stops the workflow instead."""
        planned = self.study.run(run)
        training, needs = planned.training, sorted(reward_class(planned.settings.reward).needs)
        after = [self.data(planned.data), *self._policy(), *self._weights(self.training_graders)]
        after += [*self._selection(), *(self.prepare(planned.data, need) for need in needs)]
        serves = any(name in self._served for name in self.training_graders)
        gpus = training.gpus + training.grader_gpus * serves
        return Job("train", self.layout.run(run), after=after, gpus=gpus, minutes=training.minutes)

    @cache
    def rollout(self, run: str, dataset: str) -> Job:
        evaluation = self.study.evaluation
        settings = (
            self._held_out(dataset), self._sampling(run), self.study.evaluated_steps(run, dataset),
            evaluation.temperature, evaluation.samples,
        )  # fmt: skip
        after = [self.data(dataset), *self._policy(), *([] if run == BASE else [self.train(run)])]
        folder = self.layout.rollouts(run, dataset)
        return Job("rollout", folder, settings, after=after, gpus=self._policy_gpus(run))

    @cache
    def evaluate(self, run: str, dataset: str, grader: str) -> Job:
        rollouts = self._compared(run, dataset)
        settings = (self._measures(rollouts), grader_identity(self.study, grader))
        after, gpus = [self.data(dataset), *self._weights([grader])], self._gpus([grader])
        return Job("evaluate", self.layout.evaluation(run, dataset, grader), settings, rollouts, after, gpus)

    @cache
    def control(self, run: str, dataset: str) -> Job:
        rollouts, evaluation = self._compared(run, dataset), self.study.evaluation
        shared = [name for name in self.study.candidates if name in evaluation.graders]
        settings = (self._measures(rollouts), shared, evaluation.curve_every)
        reads = [*rollouts, *(self.evaluate(run, dataset, name) for name in shared)]
        folder = self.layout.evaluation(run, dataset, "_control")
        return Job("control", folder, **self._by_training_grader(settings, reads, dataset))

    @cache
    def removal(self, dataset: str) -> Job:
        standard = self.study.standard_run(dataset)
        reads = [self.rollout(standard.name, dataset)] if standard else []
        settings = ([job.marker for job in reads], self.study.evaluation.removal_responses)
        folder = self.layout.removal(dataset)
        return Job("removal", folder, **self._by_training_grader(settings, reads, dataset))

    @cache
    def audit(self) -> Job:
        study, dataset = self.study, self.study.trained_datasets[0]
        base, rewards = self.rollout(BASE, dataset), [*map(reward_identity, study.all_runs.values())]
        shown = study.evaluation.model_dump(include={"audit_responses", "show_private_text"})
        settings = (base.key, study.runs, rewards, shown)
        return Job("audit", self.layout.audit, **self._by_training_grader(settings, [base], dataset))

    def _by_training_grader(self, settings: object, reads: list[Job], dataset: str) -> dict[str, Any]:
        return {
            "settings": (settings, self._training_grader()),
            "reads": reads,
            "after": [self.data(dataset), *self._selection(), *self._weights(self.training_graders)],
            "gpus": self._gpus(self.training_graders),
        }

    def _training_grader(self) -> object:
        named = self.study.training.grader
        return (named, grader_identity(self.study, named)) if named else self.select().key

    def _selection(self) -> list[Job]:
        return [] if self._fixed else [self.select()]

    def _compared(self, run: str, dataset: str) -> list[Job]:
        return [self.rollout(name, dataset) for name in dict.fromkeys((run, BASE))]

    def _measures(self, rollouts: list[Job]) -> object:
        return (
            [job.key for job in rollouts],
            self.study.evaluation.judges,
            self.study.evaluation.viewer_prompts,
        )

    def _train_prompts(self, dataset: str) -> object:
        study = self.study
        return data_identity(study, dataset), policy_identity(study), study.training.max_prompt_tokens

    def _held_out(self, dataset: str) -> object:
        data = self.study.data
        related = [name for name in data if name == dataset or dataset in data[name].also_test_on]
        sizes = self.study.evaluation.model_dump(
            include={"splits", "prompts", "curve_prompts", "curve_every"}
        )
        return [self._train_prompts(name) for name in related], sizes

    def _sampling(self, run: str) -> object:
        sampled = {"temperature", "max_response_tokens", "base_dtype"}
        return self.study.training_of(run).model_dump(include=sampled)

    def _policy(self) -> list[Job]:
        return self._fetches([(self.study.policy, self.study.policy_revision)])

    def _weights(self, graders: Iterable[str]) -> list[Job]:
        settings = (self.study.graders[name] for name in graders if name not in self.hosted)
        return self._fetches((grader.model, grader.revision) for grader in settings)

    def _fetches(self, models: Iterable[tuple[str, str | None]]) -> list[Job]:
        folders = dict.fromkeys(model_folder_name(*model) for model in models)
        return [self.fetch(folder) for folder in folders if folder in self.downloads]

    def _policy_gpus(self, run: str) -> int:
        return min(self.study.training_of(run).gpus, 1)

    def _gpus(self, graders: Iterable[str]) -> int:
        has_gpus = self.study.training.gpus or self.study.training.grader_gpus
        return max(self._served.get(name, 0) for name in graders) if has_gpus else 0
