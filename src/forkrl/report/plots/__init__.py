"""One figure, as PDF, PNG and SVG."""

import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from forkrl.report.plots import style
from forkrl.store.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without dates, the same numbers give the same bytes.
_UNDATED: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    notes: Sequence[str] = ()

    def noting(self, note: str | None) -> Plot:
        return replace(self, notes=[note, *self.notes]) if note else self

    def svg(self) -> str:
        return self._draw("svg").decode()

    def png(self) -> bytes:
        return self._draw("png")

    def write(self, stem: Path) -> None:
        """A file travels without its page, so the notes are drawn under the figure."""
        caption = textwrap.fill(" ".join(self.notes), int(self.figure.get_figwidth() * 16))
        with style.applied():
            text = self.figure.text(0.01, -0.01, caption, va="top", fontsize=7.5, color="0.3", in_layout=True)
        for suffix in ("png", "pdf"):
            with atomic(stem.with_name(f"{stem.name}.{suffix}")) as partial:
                partial.write_bytes(self._draw(suffix))
        text.remove()

    def _draw(self, suffix: str) -> bytes:
        out = io.BytesIO()
        with style.applied():
            self.figure.savefig(out, format=suffix, dpi=150, bbox_inches="tight", metadata=_UNDATED[suffix])
        # The layout is the slow part, and is the same in every format.
        self.figure.set_layout_engine(None)
        return out.getvalue()
