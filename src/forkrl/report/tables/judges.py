"""What the preference judges said about each policy beside the base model."""

from forkrl.analysis.catalogue import Result, graders_that
from forkrl.analysis.measurements import Measurements, Panel
from forkrl.analysis.policies import Policy
from forkrl.analysis.samples import estimate
from forkrl.grading.verdicts import DIMENSIONS
from forkrl.report.table import DECIMAL, PERCENT, WHOLE, Cell, Column, Section, Table
from forkrl.report.tables.common import JUDGES, POLICY, method_notes, named
from forkrl.store.layout import BASE

RATED = (*DIMENSIONS, "overall")


def outcomes(data: Measurements, result: Result) -> Table:
    panels = list(data.panels(result, graders_that(data.study, "compare responses")))
    sections = [
        Section(
            f"{panel.title}, {judge} judge",
            [_outcomes(panel, policy, judge) for policy in panel.policies],
            {**panel.keys, "judge": judge},
        )
        for panel in panels
        for judge in panel.judges
    ]
    columns = [
        *POLICY,
        Column("win_rate", "Win rate", PERCENT, failures_in_cell=False),
        *(Column(f"n_{name}", name.title(), WHOLE) for name in ("wins", "ties", "losses", "failed")),
        Column("orders_disagree", "Orders disagree", PERCENT, failures_in_cell=False),
    ]
    note = (
        "Win rate is wins / (wins + losses) against the base model, as a percentage. Each pair is shown in "
        "both orders, with no rubric, and fails if either order does."
    )
    explained = " ".join([note, *(JUDGES[judge] for judge in data.study.evaluation.judges)])
    return Table(
        "Preference over the base model", columns, sections, [explained, *method_notes(data.study, panels)]
    )


def quality(data: Measurements, result: Result) -> Table:
    panels = list(data.panels(result, graders_that(data.study, "compare responses")))
    sections = [
        Section(panel.title, [_ratings(panel, p) for p in panel.policies], panel.keys) for panel in panels
    ]
    columns = [
        *POLICY,
        *(Column(name, name.title(), DECIMAL, failures_in_cell=False) for name in RATED),
        Column("n_failed", "Failed", WHOLE),
    ]
    note = (
        "Ratings from 1 to 7, averaged over both orders. A difference from base is from the rating that the "
        "base model's response got in the same comparison."
    )
    return Table("Dimensions of quality", columns, sections, [note, *method_notes(data.study, panels)])


def _outcomes(panel: Panel, policy: Policy, judge: str) -> dict[str, Cell]:
    win_rate = panel.estimate(policy, f"judges.{judge}_wins", policy.standards(panel.policies))
    wins, ties = (panel.seeds(policy, f"judges.{judge}_{name}") for name in ("wins", "ties"))
    return named(policy) | {
        "win_rate": win_rate,
        "n_wins": sum(seed.total for seed in wins),
        "n_ties": sum(seed.total for seed in ties),
        "n_losses": sum(seed.count - seed.total for seed in wins),
        "n_failed": win_rate and win_rate.n_failed,
        "orders_disagree": panel.estimate(policy, f"judges.{judge}_flips"),
    }


def _ratings(panel: Panel, policy: Policy) -> dict[str, Cell]:
    row = named(policy)
    for name in RATED:
        others = {BASE: panel.seeds(policy, f"quality.base_{name}")}
        others |= {
            other.name: panel.seeds(other, f"quality.{name}") for other in policy.standards(panel.policies)
        }
        row[name] = found = estimate(panel.seeds(policy, f"quality.{name}"), others)
        row["n_failed"] = found and found.n_failed
    return row
