"""An audit's page: its tables, and its worst examples with the original beside the changed response."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forkrl.report.html.answers import read_answers
from forkrl.report.html.cases import Case, Sample, count, read_questions, withheld, within_bounds
from forkrl.report.html.page import Page, Section, write_page
from forkrl.report.html.stored import Stored
from forkrl.report.table import Table


@dataclass(frozen=True)
class AuditExample:
    reward: str
    change: str
    original: str
    """The id of a response in the audit's tables, as is `changed`."""
    changed: str
    before: float
    after: float


def write_audit_page(
    folder: Path,
    tables: Sequence[Table],
    examples: Sequence[AuditExample],
    *,
    summary: str = "",
    show_private: bool = False,
) -> Path:
    page = Page(
        kind="audit",
        title="Can the reward be gamed?",
        summary=summary,
        entries="Examples",
        grouped_by="Reward",
        sections=[Section.of_table(str(number), table) for number, table in enumerate(tables, 1)],
        sample=_sample(Stored([folder]), examples, show_private),
    )
    return write_page(folder / "report.html", page)


def _sample(stored: Stored, examples: Sequence[AuditExample], show_private: bool) -> Sample:
    answers = read_answers(stored, list({id_ for e in examples for id_ in (e.original, e.changed)}))
    questions = read_questions(stored, list({answer.prompt_id for answer in answers.values()}))
    private = set() if show_private else stored.private_prompts()
    cases = []
    for example in sorted(examples, key=lambda example: example.before - example.after):
        pair = [answers[example.original], answers[example.changed]]
        if pair[0].prompt_id not in private:
            cases.append(
                Case(
                    key=f"{example.reward}/{example.changed}",
                    question=questions[pair[0].prompt_id]._replace(group=example.reward),
                    answers=pair,
                    labels=[f"original: reward {example.before:.2f}", f"changed: reward {example.after:.2f}"],
                    shown=[0, 1],
                    title=f"{example.after - example.before:+z.2f} {example.change}",
                )
            )
    sizes = [[sum(len(piece.text) for piece in answer.pieces) for answer in case.answers] for case in cases]
    shown = cases[: within_bounds(size for pair in sizes for size in pair) // 2]
    description = f"The worst {count(len(shown), 'example')}, by how much the change raised the reward."
    return Sample(shown, description + withheld(len(examples) - len(cases), "example"))
