"""Setting a run aside, so that it may be trained again."""

from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from forkrl.errors import InputError
from forkrl.store.layout import Layout
from forkrl.training.lock import hold_run


def has_run(layout: Layout, run: str) -> bool:
    # Compared with what is there, so that a name such as `..` finds nothing.
    return any(folder.name == run and folder.is_dir() for folder in layout.root.glob("runs/*"))


def retire(layout: Layout, run: str) -> Path:
    if not has_run(layout, run):
        raise InputError(f"{layout.root} holds no run {run!r}")
    with hold_run(layout, run):
        layout.retired.mkdir(exist_ok=True)
        stem = f"{run}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        names = (f"{stem}-{number}" if number else stem for number in count())
        target = next(layout.retired / name for name in names if not (layout.retired / name).exists())
        return layout.run(run).rename(target)
