"""Our numbers beside the paper's."""

from collections.abc import Iterator

import numpy as np

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements, Panel
from forkrl.analysis.policies import Policy
from forkrl.analysis.published import Claim, claims_on
from forkrl.analysis.samples import Sample
from forkrl.analysis.stats import Estimate
from forkrl.report.table import PERCENT, Cell, Column, Section, Table
from forkrl.report.tables.common import POLICY, method_notes, named
from forkrl.store.layout import BASE

_LABELS = {
    "win_rate": "win rate",
    "n_chars": "length, as a share of standard's",
    "presence": "presence, less base's",
    "absence": "absence, less base's",
}


def table(data: Measurements, result: Result) -> Table:
    study = data.study
    panels = [panel for panel in data.panels(result, study.evaluation.graders[:1]) if panel.split == "test"]
    sections = [
        Section(
            panel.title,
            [row for claim in claims_on(study, panel.dataset) for row in _rows(panel, claim)],
            panel.keys,
        )
        for panel in panels
    ]
    columns = [
        *POLICY,
        Column("measure", "Measure"),
        Column("ours", "This study", PERCENT),
        Column("published", "Published", PERCENT),
        Column("remark", "Published for"),
    ]
    note = (
        "Percentages. The published numbers are from arXiv:2610.33512, and were not measured here. Our "
        "grader prompts, and by default our units, differ from the authors'."
    )
    return Table("This study beside the paper", columns, sections, [note, *method_notes(study, panels)])


def _rows(panel: Panel, claim: Claim) -> Iterator[dict[str, Cell]]:
    for policy in panel.policies[1:]:
        if claim.is_about(policy.runs[0]) and (ours := _ours(panel, policy, claim.measure)):
            measure = _LABELS.get(claim.measure, claim.measure)
            yield named(policy) | {
                "measure": measure,
                "ours": ours,
                "published": claim.value,
                "remark": claim.subject,
            }


def _ours(panel: Panel, policy: Policy, measure: str) -> Estimate | None:
    if measure == "win_rate":
        return panel.estimate(policy, f"judges.{panel.judges[0]}_wins") if panel.judges else None
    if measure == "n_chars":
        pair = [policy, *policy.standards(panel.policies)]
        ours, *standard = (Sample.pooled(panel.seeds(each, "scores.n_chars")) for each in pair)
        return Estimate(ours.against(standard[0], np.divide)) if standard else None
    if measure in ("presence", "absence"):
        found = panel.estimate(policy, f"kinds.{measure}", panel.policies[:1])
        return found and Estimate(found.differences[BASE], found.n_failed, found.seed_sd)
    return panel.estimate(policy, f"scores.{measure}")
