"""One run beside the base model, on every data set that it is evaluated on."""

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements
from forkrl.config.study import Study
from forkrl.report.tables import scores
from forkrl.store.files import write_text
from forkrl.store.layout import BASE


def write_summary(study: Study, run: str) -> None:
    shown = [(name, data) for name in dict.fromkeys((BASE, run)) for data in study.evaluated_datasets(run)]
    path = study.layout.summary(run)
    result = Result(str(path), f"Run {run}", [path], shown)
    data = Measurements(study, [result])
    with data.connection:
        table = scores.beside_base(data, result)
    write_text(path, table.noting(study.note).markdown())
