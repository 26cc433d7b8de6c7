"""Tasks, responses and grades as table rows, and back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import Grade, Method, Usage
from forkrl.store.files import Row, read_rows, write_tables
from forkrl.task import Criterion, Message, Task
from forkrl.units import Unit

GRADE_TABLES = ("criterion_grades", "unit_grades", "scores")


@dataclass(frozen=True, slots=True)
class Prompt:
    task: Task
    dataset: str
    split: str | None = None
    in_table: bool = False
    in_curve: bool = False
    private: bool = False


@dataclass(frozen=True, slots=True)
class Rollout:
    response_id: str
    prompt_id: str
    run: str | None
    step: int | None
    stage: str
    text: str
    finish_reason: str | None = None

    @classmethod
    def named(
        cls,
        run: str,
        stage: str,
        step: int,
        prompt_id: str,
        sample: int,
        text: str,
        finish_reason: str | None,
    ) -> Rollout:
        return cls(
            f"{run}/{stage}/{step}/{prompt_id}/{sample}", prompt_id, run, step, stage, text, finish_reason
        )


class Tables:
    """Rows gathered for one folder. Tables named at the start are written even when they stay empty."""

    def __init__(self, *names: str) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list, {name: [] for name in names})

    def write(self, folder: Path) -> None:
        write_tables(folder, self.rows)

    def add(self, table: str, **row: object) -> None:
        self.rows[table].append(row)

    def add_prompt(self, prompt: Prompt) -> None:
        task = prompt.task
        self.add(
            "prompts", prompt_id=task.prompt_id, dataset=prompt.dataset, split=prompt.split,
            messages=task.chat(), reference=task.reference, in_table=prompt.in_table,
            in_curve=prompt.in_curve, private=prompt.private,
        )  # fmt: skip
        for index, c in enumerate(task.criteria):
            self.add(
                "criteria",
                prompt_id=task.prompt_id,
                criterion=index,
                text=c.text,
                weight=c.weight,
                kind=c.kind,
            )

    def add_rollout(self, rollout: Rollout, units: Sequence[Unit]) -> None:
        self.add("responses", **asdict(rollout))
        for index, unit in enumerate(units):
            self.add(
                "units", response_id=rollout.response_id, unit=index, text=unit.text, context=unit.context,
                char_start=unit.start, char_end=unit.end,
            )  # fmt: skip

    def add_grades(
        self,
        rollout: Rollout,
        grader: str,
        outcomes: Mapping[Method | None, Grade | GradeFailure],
        *,
        reasons: bool = True,
    ) -> None:
        """Add one response's outcomes, which share their coverage. The last grade's attribution is kept."""
        key = {"response_id": rollout.response_id, "grader": grader}
        grades = [outcome for outcome in outcomes.values() if isinstance(outcome, Grade)]
        for index, verdict in enumerate(grades[-1].criteria if grades else ()):
            self.add(
                "criterion_grades", **key, criterion=index, met=verdict.met, units=verdict.units,
                whole=verdict.whole, reason=verdict.reason if reasons else None,
            )  # fmt: skip
        for grade in grades:
            for index, unit in enumerate(grade.units):
                self.add(
                    "unit_grades", **key, unit=index, method=grade.method, credit=unit.credit,
                    necessary=unit.necessary, repeat=unit.repeat, correctness=unit.correctness,
                    reason=unit.reason if reasons else None,
                )  # fmt: skip
        for method, outcome in outcomes.items():
            self.add("scores", **key, method=method, n_chars=len(rollout.text), **_score(outcome))

    def add_usage(
        self, usage: Iterable[Usage], stage: str, run: str | None = None, step: int | None = None
    ) -> None:
        for request in usage:
            self.add("usage", stage=stage, run=run, step=step, **asdict(request))


def _score(outcome: Grade | GradeFailure) -> Row:
    if isinstance(outcome, GradeFailure):
        return {"status": outcome.status, "detail": outcome.detail}
    return {
        "recall": outcome.recall,
        "precision": outcome.precision if outcome.method else None,
        "f1": outcome.f1 if outcome.method else None,
        "threshold": outcome.threshold,
        "n_units": len(outcome.response.units),
        "status": "empty" if outcome.is_empty else "ok",
    }


def read_prompts(folder: Path) -> list[Prompt]:
    rubrics: dict[str, list[Criterion]] = defaultdict(list)
    for row in read_rows(folder, "criteria"):
        rubrics[row["prompt_id"]].append(Criterion(row["text"], row["weight"], row["kind"]))
    prompts = []
    for row in read_rows(folder, "prompts"):
        prompt_id = row.pop("prompt_id")
        messages = tuple(Message(**message) for message in row.pop("messages"))
        prompts.append(
            Prompt(Task(prompt_id, messages, tuple(rubrics[prompt_id]), row.pop("reference")), **row)
        )
    return prompts


def read_rollouts(folder: Path) -> list[Rollout]:
    return [Rollout(**row) for row in read_rows(folder, "responses")]
