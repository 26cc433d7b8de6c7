"""One table, as Markdown, CSV and LaTeX."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from forkrl.analysis.stats import Estimate, Interval
from forkrl.report.table import escape
from forkrl.report.table.cells import DECIMAL, FINE, PERCENT, WHOLE, Cell, Column, Marked, Row, Style, fields
from forkrl.store.files import write_text

__all__ = [
    "DECIMAL", "FINE", "PERCENT", "WHOLE", "Block", "Cell", "Column", "Marked", "Row", "Section", "Style",
    "Table",
]  # fmt: skip


@dataclass(frozen=True)
class Section:
    title: str
    rows: Sequence[Row]
    keys: Mapping[str, str] = field(default_factory=dict)
    """What its rows share. These are the first columns of the CSV file."""


@dataclass(frozen=True)
class Block:
    """A section, or its differences from one policy, with each cell as text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    sections: Sequence[Section]
    notes: Sequence[str] = ()

    @classmethod
    def simple(
        cls, title: str, columns: Sequence[Column], rows: Sequence[Row], notes: Sequence[str] = ()
    ) -> Table:
        return cls(title, columns, [Section("", rows)], notes)

    def noting(self, note: str | None) -> Table:
        return replace(self, notes=[note, *self.notes]) if note else self

    def blocks(self, escape: Callable[[str], str] = str) -> list[Block]:
        return [block for section in self.sections if section.rows for block in self._blocks(section, escape)]

    def markdown(self) -> str:
        parts = [f"## {escape.markdown(self.title)}"]
        for block in self.blocks(escape.markdown):
            rule = ["--:" if numeric else ":--" for numeric in block.numeric]
            parts += [f"### {block.title}"] if block.title else []
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in (block.header, rule, *block.rows)))
        return "\n\n".join([*parts, *map(escape.markdown, self.notes)]) + "\n"

    def csv(self) -> str:
        """Shares are from 0 to 1, unrounded."""
        rows = [(section.keys, row) for section in self.sections for row in section.rows]
        spread = [[fields(column.key, row.get(column.key)) for column in self.columns] for _, row in rows]
        names = [name for keys, _ in rows for name in keys]
        for index, column in enumerate(self.columns):
            names += [column.key, *(name for cells in spread for name in cells[index])]
        out = io.StringIO()
        writer = csv.DictWriter(out, list(dict.fromkeys(names)))
        writer.writerow({name: escape.csv_cell(name) for name in writer.fieldnames})
        for (keys, _), cells in zip(rows, spread, strict=True):
            writer.writerow({name: escape.csv_cell(v) for cell in (keys, *cells) for name, v in cell.items()})
        return out.getvalue()

    def latex(self) -> str:
        """One float a block, as a long table could not break across pages."""
        lines = [r"% Needs \usepackage{booktabs,graphicx}"]
        notes = " ".join(map(escape.latex, self.notes))
        for block in self.blocks():
            header, *rows = (
                " & ".join(map(escape.latex, row)) + r" \\" for row in (block.header, *block.rows)
            )
            lines += [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{escape.latex(': '.join(filter(None, (self.title, block.title))))}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in block.numeric)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}}",
                rf"\par\smallskip{{\footnotesize\raggedright {notes}\par}}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def write(self, stem: Path) -> None:
        for suffix, text in (("md", self.markdown()), ("csv", self.csv()), ("tex", self.latex())):
            write_text(stem.with_name(f"{stem.name}.{suffix}"), text)

    def _blocks(self, section: Section, escape: Callable[[str], str]) -> Iterator[Block]:
        def block(title: str, columns: Sequence[Column], rows: list[list[str]]) -> Block:
            header = [escape(column.label or "") for column in columns]
            return Block(escape(title), header, rows, [column.style is not None for column in columns])

        rows = section.rows
        shown = [c for c in self.columns if c.label and any(row.get(c.key) is not None for row in rows)]
        yield block(section.title, shown, [[c.show(row.get(c.key), escape) for c in shown] for row in rows])

        estimates = (cell for row in rows for cell in row.values() if isinstance(cell, Estimate))
        for other in dict.fromkeys(name for cell in estimates for name in cell.differences):
            compared = [(row, found) for row in rows if (found := _differences(row, other))]
            differing = {key for _, found in compared for key in found}
            columns = [c for c in shown if c.key in differing or not c.style or c is shown[0]]
            cells = [
                [
                    c.show_interval(found.get(c.key, Interval()), signed=True)
                    if c.key in differing
                    else c.show(row.get(c.key), escape)
                    for c in columns
                ]
                for row, found in compared
            ]
            title = (
                f"{section.title}: difference from {other}" if section.title else f"Difference from {other}"
            )
            yield block(title, columns, cells)


def _differences(row: Row, other: str) -> dict[str, Interval]:
    estimates = {key: cell for key, cell in row.items() if isinstance(cell, Estimate)}
    return {key: cell.differences[other] for key, cell in estimates.items() if other in cell.differences}
