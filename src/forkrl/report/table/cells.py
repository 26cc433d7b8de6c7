"""What a cell holds, and how it reads as text and as CSV fields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from forkrl.analysis.stats import Estimate, Interval

MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Style:
    digits: int
    scale: int = 1

    def __call__(self, value: float, *, signed: bool = False) -> str:
        return f"{value * self.scale:{'+' if signed else ''}z,.{self.digits}f}"


PERCENT, WHOLE, DECIMAL, FINE = Style(1, scale=100), Style(0), Style(2), Style(3)


@dataclass(frozen=True)
class Marked:
    """A name that is shown with a remark. In CSV it stays bare, so that it can be joined on."""

    name: str
    remark: str


Cell = str | int | float | Marked | Interval | Estimate | None
Row = Mapping[str, Cell]


@dataclass(frozen=True)
class Column:
    key: str
    label: str | None = None
    """Without one, the column is in the CSV file only."""
    style: Style | None = None
    """Without one, it holds text."""
    failures_in_cell: bool = True
    """Turn it off where another column counts them."""

    def show(self, cell: Cell, escape: Callable[[str], str] = str) -> str:
        if cell is None:
            return MISSING
        if isinstance(cell, Marked):
            return escape(f"{cell.name} ({cell.remark})")
        if isinstance(cell, str) or self.style is None:
            return escape(str(cell))
        if isinstance(cell, Interval):
            return self.show_interval(cell)
        if not isinstance(cell, Estimate):
            return self.style(cell)
        spread = "" if cell.seed_sd is None else f" ±{self.style(cell.seed_sd)}"
        failed = f" ({cell.n_failed:,} failed)" if cell.n_failed and self.failures_in_cell else ""
        return self.show_interval(cell.interval) + spread + failed

    def show_interval(self, interval: Interval, *, signed: bool = False) -> str:
        value, low, high = interval
        if value is None or self.style is None:
            return MISSING
        # A comma between thousands would blur with the one between the bounds.
        mean = self.style(value, signed=signed).replace(",", "")
        if low is None or high is None:
            return mean
        return f"{mean} [{', '.join(self.style(bound).replace(',', '') for bound in (low, high))}]"


def fields(key: str, cell: Cell) -> dict[str, object]:
    if isinstance(cell, Interval):
        return {key: cell.value, f"{key}_low": cell.low, f"{key}_high": cell.high}
    if isinstance(cell, Estimate):
        found = fields(key, cell.interval) | {f"{key}_failed": cell.n_failed}
        if cell.seed_sd is not None:
            found[f"{key}_seed_sd"] = cell.seed_sd
        for other, difference in cell.differences.items():
            found |= fields(f"{key}_vs_{other}", difference)
        return found
    return {key: cell.name if isinstance(cell, Marked) else cell}
