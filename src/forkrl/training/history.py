"""A run's `steps` table, and what it says about whether the run can learn."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq

from forkrl.store.files import Row, table_path, write_tables

RECENT_STEPS = 5
NEARLY_ALL = 0.9
HOPELESS_STEPS = 10


def read_steps(training: Path) -> list[Row]:
    path = table_path(training, "steps")
    if not path.exists():
        return []
    # `read_table` opens a file twice, and the trainer may replace this one in between.
    with pq.ParquetFile(path) as file:
        return list(file.read().to_pylist())


def write_steps(training: Path, steps: Sequence[Row]) -> None:
    write_tables(training, {"steps": steps})


def step_seconds(step: Row) -> float:
    return float(step["generation_seconds"] + step["grading_seconds"] + step["update_seconds"])


def learning_obstacle(steps: Sequence[Row]) -> str | None:
    recent = steps[-RECENT_STEPS:]
    if not recent:
        return None
    flat, cut = (fmean(step[rate] for step in recent) for rate in ("flat_group_rate", "cut_rate"))
    obstacles = []
    if flat >= NEARLY_ALL:
        obstacles.append(
            f"{flat:.0%} of recent groups gave all their rollouts the same reward, which teaches nothing: "
            "check that the grader's verdicts vary and that the policy can meet some criteria"
        )
    if cut >= NEARLY_ALL:
        obstacles.append(
            f"{cut:.0%} of recent rollouts were cut at the length cap: raise training.max_response_tokens"
        )
    return "; ".join(obstacles) or None


def never_learned(steps: Sequence[Row]) -> bool:
    return len(steps) >= HOPELESS_STEPS and all(step["flat_group_rate"] == 1 for step in steps)
