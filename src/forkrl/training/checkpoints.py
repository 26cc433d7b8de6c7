"""Checkpoints on disk. The trainer writes one in place, so it counts only once it is sealed."""

import json
import os
import shutil
from pathlib import Path

from forkrl.store.files import write_json

SEAL = "whole.json"
TRAINER_FILES = (
    SEAL, "optimizer*", "scheduler.pt", "scaler.pt", "rng_state*", "trainer_state.json", "training_args.bin",
    "pytorch_model_fsdp*",
)  # fmt: skip


def checkpoint_path(checkpoints: Path, step: int) -> Path:
    return checkpoints / f"checkpoint-{step}"


def seal(checkpoint: Path) -> None:
    _sync(checkpoint)
    sizes = {str(file.relative_to(checkpoint)): file.stat().st_size for file in _files(checkpoint)}
    write_json(checkpoint / SEAL, sizes)


def whole_steps(checkpoints: Path) -> list[int]:
    return sorted(_step(folder) for folder in checkpoints.glob("checkpoint-*") if _is_whole(folder))


def last_whole_step(checkpoints: Path) -> int:
    return max(whole_steps(checkpoints), default=0)


def prune(checkpoints: Path, keep: int) -> None:
    """Leave the newest whole checkpoints and nothing else. None may be being written."""
    kept = whole_steps(checkpoints)[-keep:]
    for folder in checkpoints.glob("checkpoint-*"):
        if _step(folder) not in kept:
            shutil.rmtree(folder)


def export_weights(checkpoint: Path, target: Path) -> None:
    partial = target.with_name(f".{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(checkpoint, partial, ignore=shutil.ignore_patterns(*TRAINER_FILES))
    _sync(partial)
    partial.rename(target)


def _is_whole(checkpoint: Path) -> bool:
    try:
        sizes = json.loads((checkpoint / SEAL).read_text(encoding="utf-8"))
        return all((checkpoint / name).stat().st_size == size for name, size in sizes.items())
    except FileNotFoundError:
        return False


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _sync(folder: Path) -> None:
    for path in _files(folder):
        with path.open("rb") as file:
            os.fsync(file.fileno())
