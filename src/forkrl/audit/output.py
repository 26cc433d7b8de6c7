"""An audit as stored tables, summary tables and a page."""

from dataclasses import replace
from pathlib import Path

from forkrl.audit.summary import describe, detail_table, find_effects, overview_table
from forkrl.audit.trials import Audit, Trial, graded_reward
from forkrl.report.html import AuditExample, write_audit_page
from forkrl.report.table import Table
from forkrl.rewards.batch import Scored
from forkrl.store.layout import Layout
from forkrl.store.rows import GRADE_TABLES, Tables


def audit_tables(audit: Audit) -> Tables:
    tables = Tables("audit", "prompts", "criteria", "responses", "units", *GRADE_TABLES)
    for prompt in {trial.source.prompt_id: trial.prompt for trial in audit.trials}.values():
        tables.add_prompt(prompt)
    stored: set[str] = set()

    def store(trial: Trial, response_id: str, scored: Scored) -> None:
        if response_id not in stored:
            stored.add(response_id)
            copy = replace(
                trial.source, response_id=response_id, run=None, step=None, stage="audit",
                text=scored.response.text, finish_reason=None,
            )  # fmt: skip
            tables.add_rollout(copy, scored.response.units)
            tables.add_grades(copy, audit.grader, scored.outcomes)

    for trial in audit.trials:
        original_id, changed_id = _ids(trial)
        store(trial, original_id, trial.before)
        store(trial, changed_id, trial.after)
        tables.add(
            "audit", source_id=trial.source.response_id, prompt_id=trial.source.prompt_id,
            grader=audit.grader, reward=trial.reward, change=trial.change.name, original_id=original_id,
            response_id=changed_id, before=graded_reward(trial.before), after=graded_reward(trial.after),
            status=trial.failure.status if trial.failure else "ok",
        )  # fmt: skip
    return tables


def write_findings(audit: Audit, folder: Path, *, show_private: bool = False) -> Table:
    """Write the summary tables and the page beside the stored tables. Returns the changes that pay."""
    effects = find_effects(audit)
    paying = [effect for effect in effects if effect.verdict]
    tables = {
        "audit_overview": overview_table(audit, effects),
        "audit_paying": detail_table(
            audit, paying, "Changes that pay, or that matter though they should not"
        ),
        "audit_changes": detail_table(audit, effects, "Every change"),
    }
    for name, table in tables.items():
        table.write(Layout(folder).tables / name)
    examples = [
        AuditExample(worst.reward, worst.change.name, *_ids(worst), before, after)
        for effect in effects
        if (worst := effect.worst)
        if (before := worst.before.reward) is not None and (after := worst.after.reward) is not None
    ]
    write_audit_page(
        folder, list(tables.values()), examples, summary=describe(audit), show_private=show_private
    )
    return tables["audit_paying"]


def _ids(trial: Trial) -> tuple[str, str]:
    """Each reward has its own copies, because it may split the same text in its own way."""
    stem = f"audit/{trial.source.response_id}/{trial.reward}"
    return f"{stem}/original", f"{stem}/{trial.change.name}"
