"""A study's evaluation, read for the results that are being built."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from forkrl.analysis.catalogue import Result
from forkrl.analysis.policies import Policy, policies
from forkrl.analysis.samples import Sample, estimate
from forkrl.analysis.stats import Estimate
from forkrl.config.identity import training_grader
from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.store.views import Folder, connect, sql_file

# Run, step, data set, split, grader and measure.
Key = tuple[str, int, str, str, str, str]


class Measurements:
    def __init__(self, study: Study, results: Sequence[Result]) -> None:
        self.study = study
        self._evaluated = {pair for result in results for pair in result.evaluated}
        self._uses = {use for result in results for use in result.uses}
        self._samples: dict[tuple[str, str], dict[Key, Sample]] = {}
        self.connection = connect(study.layout.root, self._is_needed)

    def graders(self, result: Result) -> list[str]:
        control = [training_grader(self.study)] if "control" in result.uses else []
        return list(dict.fromkeys([*self.study.evaluation.graders, *control]))

    def query(self, name: str, **parameters: object) -> list[dict[str, Any]]:
        found = self.connection.execute(sql_file(name), parameters)
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]

    def samples(self, source: str, scope: str) -> dict[Key, Sample]:
        """`source` names a file in sql/measures. `scope` is `in_table` or `in_curve`."""
        if (source, scope) not in self._samples:
            query = sql_file("by_prompt").format(measures=sql_file(f"measures/{source}"), scope=scope)
            self._samples[source, scope] = {
                row[:6]: Sample(*map(np.array, row[6:])) for row in self.connection.execute(query).fetchall()
            }
        return self._samples[source, scope]

    def panels(self, result: Result, graders: Sequence[str], scope: str = "in_table") -> Iterator[Panel]:
        for dataset in result.datasets:
            if not self.study.layout.data(dataset).is_dir():
                raise InputError(f"data set {dataset} has not been prepared: run `snakemake {result.name}`")
            for split in ("test", "dev"):
                if split in self.study.evaluation.splits and (
                    prompts := self._prompts[dataset, split, scope]
                ):
                    shown = policies(self.study, result.runs(dataset))
                    for grader in graders:
                        panel = Panel(self, dataset, split, grader, scope, shown, prompts)
                        panel.check_whole()
                        yield panel

    @cached_property
    def _prompts(self) -> dict[tuple[str, str, str], set[str]]:
        found = defaultdict(set)
        for scope in ("in_table", "in_curve"):
            query = f"select dataset, split, prompt_id from prompts where {scope}"
            for dataset, split, prompt_id in self.connection.execute(query).fetchall():
                found[dataset, split, scope].add(prompt_id)
        return found

    def _is_needed(self, folder: Folder) -> bool:
        """Other folders may be stale, or in the hands of a job that is still running."""
        match folder:
            case ("runs", run):
                return any(run == shown for shown, _ in self._evaluated)
            case ("runs", run, "rollouts" | "evaluation", dataset):
                return (run, dataset) in self._evaluated
            case ("runs", _, "evaluation", _, grader):
                return grader in self.study.graders
            case ("runs", _, "training"):
                return "training" in self._uses
            case ("data" | "prepared" | "removal", dataset):
                return dataset in self.study.data
        return folder != ("audit",)


@dataclass(frozen=True)
class Panel:
    """The policies that one grader measured on the same prompts."""

    data: Measurements
    dataset: str
    split: str
    grader: str
    scope: str
    policies: list[Policy]
    prompts: set[str]

    @property
    def keys(self) -> dict[str, str]:
        return {"dataset": self.dataset, "split": self.split, "grader": self.grader}

    @property
    def title(self) -> str:
        count = f"{len(self.prompts):,} {self.split} prompt{'s' * (len(self.prompts) != 1)}"
        return f"{self.dataset}, {count}, graded by {self.grader}"

    @property
    def judges(self) -> list[str]:
        """The first gives the win rate of the main tables."""
        study = self.data.study
        can_compare = "compare responses" in study.graders[self.grader].abilities
        return [judge for judge in ("ratings", "choice") if can_compare and judge in study.evaluation.judges]

    def steps(self, policy: Policy) -> list[int]:
        steps = self.data.study.evaluated_steps(policy.run_names[0])
        return steps if self.scope == "in_curve" else steps[-1:]

    def seeds(self, policy: Policy, measure: str, step: int | None = None) -> list[Sample]:
        """`measure` is `<source>.<name>`."""
        found = (self._sample(run, measure, step or self.steps(policy)[-1]) for run in policy.run_names)
        return [sample for sample in found if sample]

    def estimate(self, policy: Policy, measure: str, others: Iterable[Policy] = ()) -> Estimate | None:
        return estimate(
            self.seeds(policy, measure), {other.name: self.seeds(other, measure) for other in others}
        )

    def check_whole(self) -> None:
        """A mean over other prompts than its neighbours' would look just as good."""
        for policy in self.policies:
            for run in policy.run_names:
                for step in self.steps(policy):
                    sample = self._sample(run, "scores.n_chars", step)
                    samples = self.data.study.evaluation.samples
                    if not sample or set(sample.prompts) != self.prompts or (sample.counts != samples).any():
                        raise InputError(
                            f"run {run} at step {step} has {sample.count if sample else 0} grades on "
                            f"{self.title}, where the config asks for {samples} a prompt: run `snakemake` to "
                            "evaluate it"
                        )

    def _sample(self, run: str, measure: str, step: int) -> Sample | None:
        source, name = measure.split(".", 1)
        return self.data.samples(source, self.scope).get(
            (run, step, self.dataset, self.split, self.grader, name)
        )
