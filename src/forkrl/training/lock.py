"""One job at a time holds a run. The system drops the lock when its process dies, so none goes stale."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from forkrl.errors import ForkrlError
from forkrl.store.layout import Layout


class RunIsHeld(ForkrlError):
    pass


def _lock(layout: Layout, run: str) -> FileLock:
    # Beside the run's folder, which `forkrl retire` moves while it holds the lock.
    return FileLock(layout.run(run).with_name(f".{run}.lock"))


@contextmanager
def hold_run(layout: Layout, run: str, patience: float = 2) -> Iterator[None]:
    try:
        held = _lock(layout, run).acquire(timeout=patience)
    except Timeout:
        raise RunIsHeld(f"another job is training run {run!r}: wait for it, or stop it first") from None
    with held:
        yield


def is_held(layout: Layout, run: str) -> bool:
    try:
        with hold_run(layout, run, patience=0):
            return False
    except RunIsHeld:
        return True
