"""Stored verdicts as grades again, so that they can be compared without asking a grader."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import CriterionVerdict, Grade, Response, UnitVerdict
from forkrl.store.files import read_rows
from forkrl.task import Task


def read_grades(folder: Path, graded: Mapping[str, tuple[Task, Response]]) -> list[Grade | GradeFailure]:
    """The outcome for each response id in `graded`, from a folder that holds one grader and method."""
    criteria, units = defaultdict(list), defaultdict(list)
    for row in read_rows(folder, "criterion_grades"):
        named = None if row["units"] is None else tuple(row["units"])
        criteria[row["response_id"]].append(CriterionVerdict(row["met"], named, row["whole"], row["reason"]))
    for row in read_rows(folder, "unit_grades"):
        units[row["response_id"]].append(
            UnitVerdict(row["necessary"], row["correctness"], row["repeat"], row["credit"], row["reason"])
        )
    scores = {row["response_id"]: row for row in read_rows(folder, "scores")}
    return [
        Grade(task, response, tuple(criteria[key]), score["method"], tuple(units[key]), score["threshold"])
        if (score := scores[key])["status"] in ("ok", "empty")
        else GradeFailure(score["status"], score["detail"])
        for key, (task, response) in graded.items()
    ]
