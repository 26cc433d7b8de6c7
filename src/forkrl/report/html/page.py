"""One HTML file that holds all it needs, and that the browser forbids to load anything else."""

import base64
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from forkrl.report.html.cases import Case, Sample
from forkrl.report.table import Block, Table
from forkrl.store.files import write_text

STYLES = ("page.css", "viewer.css")
SCRIPTS = ("dom.js", "ranking.js", "answer.js", "viewer.js")
MAX_PLAIN_CHARS = 12_000


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    notes: Sequence[str]
    blocks: Sequence[Block] = ()
    svg: str | None = None

    @classmethod
    def of_table(cls, name: str, table: Table) -> Section:
        return cls(name, table.title, table.notes, table.blocks())

    @property
    def svg_address(self) -> str:
        """As an image, a figure can run no script, and its ids cannot clash with another's."""
        return f"data:image/svg+xml;base64,{base64.b64encode((self.svg or '').encode()).decode()}"


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    sections: Sequence[Section]
    sample: Sample
    summary: str | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    links: Sequence[tuple[str, str]] = ()
    entries: str = "Prompts"
    grouped_by: str = "Data"


class Inline(NamedTuple):
    text: Markup
    digest: Markup


def write_page(path: Path, page: Page) -> Path:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template("page.html.j2").render(
        page=page,
        style=_inline(STYLES),
        script=_inline(SCRIPTS),
        cases=_json([_without_verdicts(case) for case in page.sample.cases]),
        verdicts=[_packed([answer.verdicts for answer in case.answers]) for case in page.sample.cases],
    )
    write_text(path, html)
    return path


def _inline(names: Sequence[str]) -> Inline:
    text = "\n".join((files(__package__) / "static" / name).read_text(encoding="utf-8") for name in names)
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Inline(Markup(text), Markup(f"sha256-{digest}"))


def _json(value: object) -> Markup:
    return htmlsafe_json_dumps(
        value, default=vars, ensure_ascii=False, allow_nan=False, separators=(",", ":")
    )


def _packed(value: object) -> tuple[str, str]:
    """A media type and its text. Reasons are most of a large study's page, and they compress well."""
    text = _json(value)
    if len(text) <= MAX_PLAIN_CHARS:
        return "application/json", text
    return "application/zlib", base64.b64encode(zlib.compress(text.encode())).decode()


def _without_verdicts(case: Case) -> dict[str, object]:
    answers = [
        {**vars(answer), "label": label, "verdicts": None}
        for answer, label in zip(case.answers, case.labels, strict=True)
    ]
    return {
        **case.question._asdict(),
        "key": case.key,
        "title": case.title,
        "shown": case.shown,
        "answers": answers,
    }
