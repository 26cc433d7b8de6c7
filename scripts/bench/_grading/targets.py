"""Measured figures beside their targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import typer


@dataclass(frozen=True)
class Target:
    measure: str
    value: float
    bound: float
    unit: str = ""
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        return self.value >= self.bound if self.at_least else self.value <= self.bound


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def conclude(targets: Sequence[Target]) -> None:
    print_table(
        ["Measure", "Result", "Target", "Met"],
        (
            [
                target.measure,
                f"{target.value:.3g}{target.unit}",
                f"{'at least' if target.at_least else 'at most'} {target.bound:g}{target.unit}",
                "yes" if target.is_met else "**no**",
            ]
            for target in targets
        ),
    )
    raise typer.Exit(not all(target.is_met for target in targets))
