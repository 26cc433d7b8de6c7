"""Build a study's tables and figures, in memory or as files."""

from collections.abc import Callable, Iterator, Sequence

from forkrl.analysis import catalogue
from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements
from forkrl.config.study import Study
from forkrl.report.plots import Plot, curves, pareto
from forkrl.report.table import Table
from forkrl.report.tables import graders, judges, operations, published, removal, scores

_BUILDERS: dict[str, Callable[[Measurements, Result], Table | Plot]] = {
    "table_presence": scores.presence,
    "table_control": scores.control,
    "table_units": scores.ablation,
    "table_aggregation": scores.ablation,
    "table_selection": graders.selection,
    "table_agreement": graders.agreement,
    "table_quality": judges.quality,
    "table_judges": judges.outcomes,
    "table_removal": removal.table,
    "table_failures": operations.failures,
    "table_cost": operations.cost,
    "table_published": published.table,
    "figure_training": curves.training,
    "figure_checkpoints": curves.checkpoints,
    "figure_pareto": pareto.plot,
    "figure_removal": removal.plot,
}


def render(study: Study, names: Sequence[str] | None = None) -> Iterator[tuple[Result, Table | Plot]]:
    """The named results, or all that the study has."""
    wanted = catalogue.results(study) if names is None else [catalogue.result(study, name) for name in names]
    data = Measurements(study, wanted)
    with data.connection:
        for result in wanted:
            yield result, _BUILDERS.get(result.name, scores.main)(data, result).noting(study.note)


def build(study: Study, *names: str) -> list[Result]:
    """Write the named results, or all of them."""
    built = []
    for result, shown in render(study, names or None):
        shown.write(result.files[0].with_suffix(""))
        built.append(result)
    return built
