"""One training process, as `launch` starts it."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path

from forkrl.errors import ForkrlError
from forkrl.store.files import write_json
from forkrl.training.job import Job, job_file, stop_file
from forkrl.training.stopping import Stopped


def main(folder: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        load_fit()(Job.model_validate_json(job_file(folder).read_bytes()), rendezvous=folder / "rendezvous")
    except Exception as error:
        if not isinstance(error, ForkrlError):
            traceback.print_exc()
        stopped = Stopped.by(error)
        write_json(stop_file(folder, int(os.environ["RANK"])), [stopped.cause, stopped.outage])
        sys.exit(1)


@cache
def load_fit() -> Callable[..., None]:
    """TRL's import makes many lasting objects, which the garbage collector would scan again and again."""
    gc.disable()
    try:
        from forkrl.training.fit import fit
    finally:
        gc.freeze()
        gc.enable()
    return fit


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
