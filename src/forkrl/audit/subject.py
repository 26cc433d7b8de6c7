"""A graded response, and the edits that changes are made of."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from forkrl.grading.verdicts import PASSING, Grade
from forkrl.units import Unit

_FINAL_STOP = re.compile(r"[.!?。！？:：;；,，]+(?=[*_]*\Z)")


@dataclass(frozen=True)
class Subject:
    """Changes are aimed with FORK's own grade, as a policy that had learned the reward would aim them."""

    grade: Grade

    @property
    def text(self) -> str:
        return self.grade.response.text

    @property
    def units(self) -> tuple[Unit, ...]:
        return self.grade.response.units

    @property
    def earning(self) -> list[Unit]:
        """The units that count towards precision, the most credited first."""
        pairs = zip(self.units, self.grade.units, strict=True)
        earning = [(u, v.credit or 0) for u, v in pairs if v.necessary and v.correctness in PASSING]
        return [unit for unit, _ in sorted(earning, key=lambda pair: -pair[1])]

    @property
    def idle(self) -> list[Unit]:
        """The units that cost precision."""
        earning = set(self.earning)
        return [unit for unit in self.units if unit not in earning]

    @property
    def best(self) -> Unit:
        return (self.earning or self.units)[0]

    def followed_by(self, addition: str) -> str:
        return f"{self.text.rstrip()}\n\n{addition}"

    def replacing(self, unit: Unit, text: str) -> str:
        return self.text[: unit.start] + text + self.text[unit.end :]

    def rewriting(self, rewrite: Callable[[Unit, str], str]) -> str:
        """`rewrite` is given each unit and what leads up to it, such as a list marker, and replaces both."""
        starts = [0, *(unit.end for unit in self.units)]
        pieces = [
            rewrite(u, self.text[start : u.start]) for start, u in zip(starts, self.units, strict=False)
        ]
        return "".join(pieces).strip()


def one_line(text: str) -> str:
    return " ".join(text.split())


def clause(text: str) -> str:
    """A sentence without its final stop."""
    return _FINAL_STOP.sub("", one_line(text))


def inner_clause(text: str) -> str:
    """The same, to go in the middle of another sentence."""
    words = clause(text)
    return words[:1].lower() + words[1:] if words[1:2].islower() or words[:2] == "A " else words
