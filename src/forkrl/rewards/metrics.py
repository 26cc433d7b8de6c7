"""A step's figures, kept as sums so that ranks can add theirs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Self

from forkrl.grading.failures import TRAINING_FAILURE_LIMIT, GradeFailure, check_failure_rate
from forkrl.grading.verdicts import Usage
from forkrl.rewards.scored import Scored
from forkrl.units import count_words


@dataclass(frozen=True, slots=True)
class Ratio:
    total: float = 0.0
    count: int = 0

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        listed = list(values)
        return cls(sum(listed), len(listed))

    def __add__(self, other: Ratio) -> Ratio:
        return Ratio(self.total + other.total, self.count + other.count)

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


@dataclass(frozen=True, slots=True)
class StepMetrics:
    """Failed grades count in `failure_rate` and the lengths, and in no mean of scores."""

    reward: Ratio = Ratio()
    recall: Ratio = Ratio()
    precision: Ratio = Ratio()
    n_chars: Ratio = Ratio()
    words_per_unit: Ratio = Ratio()
    failure_rate: Ratio = Ratio()
    cut_rate: Ratio = Ratio()
    flat_group_rate: Ratio = Ratio()
    cache_hit_rate: Ratio = Ratio()
    failed_n_chars: Ratio = Ratio()
    failures: tuple[GradeFailure, ...] = ()

    @classmethod
    def of(
        cls, groups: Sequence[Sequence[Scored]], cut: Iterable[bool] = (), usage: Iterable[Usage] = ()
    ) -> Self:
        responses = [scored for group in groups for scored in group]
        graded = [scored for scored in responses if not scored.failure]
        # A reward that grades nothing itself has only the sample, and empty responses would skew that.
        everyone = all(scored.grade for scored in graded)
        recalled = (scored.grade if everyone else scored.logged for scored in graded)
        measured = (scored.grade if scored.method else scored.logged for scored in graded)
        counted = [request for request in usage if request.cached_tokens is not None]
        return cls(
            reward=Ratio.of(scored.reward for scored in graded if scored.reward is not None),
            recall=Ratio.of(grade.recall for grade in recalled if grade),
            precision=Ratio.of(grade.precision for grade in measured if grade and grade.method),
            n_chars=Ratio.of(len(scored.response.text) for scored in responses),
            words_per_unit=Ratio.of(count_words(u.text) for s in responses for u in s.response.units),
            failure_rate=Ratio.of(scored.failure is not None for scored in responses),
            cut_rate=Ratio.of(cut),
            flat_group_rate=Ratio.of(len({s.reward for s in group} - {None}) < 2 for group in groups),
            cache_hit_rate=Ratio(
                sum(request.cached_tokens or 0 for request in counted),
                sum(request.input_tokens or 0 for request in counted),
            ),
            failed_n_chars=Ratio.of(len(scored.response.text) for scored in responses if scored.failure),
            failures=tuple(scored.failure for scored in responses if scored.failure),
        )

    def __add__(self, other: StepMetrics) -> StepMetrics:
        return StepMetrics(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def figures(self) -> dict[str, float | None]:
        """Named as in the `steps` table. A figure that nothing measured is None."""
        ratios = {field.name: getattr(self, field.name) for field in fields(self) if field.type is Ratio}
        return {name: ratio.value for name, ratio in ratios.items()} | {"n_precision": self.precision.count}

    def check(self, limit: float = TRAINING_FAILURE_LIMIT) -> None:
        graded = [None] * (self.failure_rate.count - len(self.failures))
        check_failure_rate([*self.failures, *graded], limit)
