"""A query's rows on standard output. CSV and JSON are streamed, so they can be of any length."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from forkrl.report.table import escape

Rows = Iterable[Sequence[object]]
_WIDEST_CELL, _GAP = 70, 3


def print_csv(names: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(map(escape.csv_cell, names))
    for row in rows:
        writer.writerow(escape.csv_cell(_json(v) if isinstance(v, list | dict) else v) for v in row)


def print_json(names: Sequence[str], rows: Rows) -> None:
    keys: list[str] = []
    for name in names:
        # A join can give two columns one name, and an object would keep only the last.
        while name in keys:
            name += "_"
        keys.append(name)
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        sys.stdout.write(f"{',' * (index > 0)}\n{_json(dict(zip(keys, row, strict=True)))}")
    sys.stdout.write("\n]\n")


def print_table(names: Sequence[str], rows: Rows, max_rows: int) -> None:
    """Columns that do not fit the terminal go to a further table, which repeats the first."""
    shown = list(islice(rows, max_rows + 1))
    columns = [
        [escape.terminal(name), *(_text(row[i]) for row in shown[:max_rows])] for i, name in enumerate(names)
    ]
    console = Console(highlight=False) if sys.stdout.isatty() else Console(highlight=False, width=100_000)
    widths = [min(_WIDEST_CELL, console.width // 2 - _GAP, _width(column)) for column in columns]
    for group in _side_by_side(widths, console.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for i in group:
            is_numeric = any(isinstance(row[i], int | float | Decimal) for row in shown)
            justify: JustifyMethod = "right" if is_numeric else "left"
            table.add_column(Text(columns[i][0]), justify=justify, max_width=widths[i], overflow="fold")
        for cells in zip(*(columns[i][1:] for i in group), strict=True):
            table.add_row(*map(Text, cells))
        console.print(table, "")
    if len(shown) > max_rows:
        print(
            f"These are the first {max_rows:,} rows. Raise --max-rows, or use --format csv.", file=sys.stderr
        )
    elif not shown:
        print("No rows.", file=sys.stderr)


def _side_by_side(widths: Sequence[int], room: int) -> Iterator[list[int]]:
    group = [0]
    for i in range(1, len(widths)):
        if len(group) > 1 and sum(widths[j] + _GAP for j in group) + widths[i] > room:
            yield group
            group = [0]
        group.append(i)
    yield group


def _width(cells: Iterable[str]) -> int:
    return max(cell_len(line) for cell in cells for line in cell.split("\n"))


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.2e}"
    text = "NULL" if value is None else _json(value) if isinstance(value, list | dict) else str(value)
    return escape.terminal(text).expandtabs(4)


def _json(value: object) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
