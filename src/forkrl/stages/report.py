"""A results folder's page, written again from its tables."""

from pathlib import Path

from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.report.html import write_grades_page, write_study_report
from forkrl.store.files import table_path
from forkrl.store.layout import Layout
from forkrl.store.outfolder import OutFolder


def write_report(folder: Path, *, show_private: bool = False) -> Path:
    snapshot = Layout(folder).snapshot
    if snapshot.exists():
        # The folder may have been copied from a cluster, away from the files that its config names.
        study, home = Study.model_validate_json(snapshot.read_bytes()), folder.resolve()
        study = study.model_copy(update={"results": home.parent, "study": home.name})
        return write_study_report(study, show_private=show_private)
    if OutFolder(folder, "grade").record.exists() and table_path(folder, "scores").exists():
        return write_grades_page(folder, show_private=show_private)
    raise InputError(
        f"{folder} is neither a study's folder, such as results/demo, nor one that `forkrl grade` has "
        "finished. For an audit's page, run the audit again: its answers are cached"
    )
