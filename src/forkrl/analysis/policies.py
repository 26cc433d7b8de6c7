"""A row of a table or a line of a plot: the base model, or one run with all of its seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from forkrl.config.study import Run, Study
from forkrl.store.layout import BASE


@dataclass(frozen=True)
class Policy:
    name: str
    runs: tuple[Run, ...] = ()

    @property
    def run_names(self) -> list[str]:
        return [run.name for run in self.runs] or [BASE]

    @property
    def reward(self) -> str:
        return self.runs[0].settings.reward if self.runs else BASE

    @property
    def is_ours(self) -> bool:
        """A control that the paper does not have."""
        return self.reward == "length_penalty"

    @property
    def label(self) -> str:
        return f"{self.name} (ours)" if self.is_ours else self.name

    def standards(self, shown: Sequence[Policy]) -> list[Policy]:
        """The first standard run on this policy's training data. The base model has one a data set."""
        first = {other.runs[0].data: other for other in reversed(shown) if other.reward == "standard"}
        return [
            other
            for data, other in reversed(first.items())
            if other.name != self.name and (not self.runs or self.runs[0].data == data)
        ]


def policies(study: Study, runs: Iterable[str]) -> list[Policy]:
    seeds: dict[str, list[Run]] = defaultdict(list)
    for name in runs:
        if name == BASE:
            seeds[BASE] = []
        else:
            seeds[study.run(name).variant].append(study.run(name))
    return [Policy(found[0].name if len(found) == 1 else name, tuple(found)) for name, found in seeds.items()]
