"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_INTERVAL_SECONDS = 15


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=total)
        logged = time.monotonic()

        def advance(count: int) -> None:
            nonlocal logged
            bar.advance(task, count)
            if not console.is_terminal and time.monotonic() - logged > LOG_INTERVAL_SECONDS:
                logged = time.monotonic()
                console.out(f"{description}: {bar.tasks[0].completed:.0f} of {total}")

        yield advance
