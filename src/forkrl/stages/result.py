"""A study's tables and figures, as files."""

from collections.abc import Sequence

from forkrl.config.study import Study
from forkrl.report.results import build


def write_results(study: Study, names: Sequence[str]) -> None:
    for result in build(study, *names):
        print(f"{result.name}: {', '.join(map(str, result.files))}")
