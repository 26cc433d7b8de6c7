"""The settings that decide a result, apart from those that only decide how fast it comes."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from forkrl.config.study import Run, Study
from forkrl.config.training import TrainingSettings
from forkrl.errors import ForkrlError, InputError
from forkrl.fingerprints import file_fingerprint
from forkrl.rewards import reward_class, reward_source

Identity = dict[str, Any]


def data_identity(study: Study, name: str) -> Identity:
    settings = study.data[name]
    return {
        key: _content(value, f"data.{name}.{key}") if isinstance(value, Path) else value
        for key, value in settings.model_dump(exclude={"also_test_on"}).items()
    }


def grader_identity(study: Study, name: str) -> Identity:
    settings = study.graders[name]
    identity = settings.model_dump(mode="json", exclude=settings.operational)
    if folder := getattr(settings, "prompts", None):
        if not folder.is_dir():
            raise InputError(f"graders.{name}.prompts: there is no folder at {folder}")
        files = (file for file in folder.glob("[!.]*") if file.is_file())
        identity["prompts"] = {file.name: file_fingerprint(file) for file in files}
    return identity


def policy_identity(study: Study) -> Identity:
    return {"model": study.policy, "revision": study.policy_revision}


def reward_identity(run: Run) -> Identity:
    source = reward_source(run.settings.reward)
    return {
        "seed": run.seed,
        "reward": run.settings.model_dump(mode="json", exclude={"data", "training", "in_all"}),
        "reward_file": source and file_fingerprint(source),
        "training": run.training.model_dump(mode="json", exclude=TrainingSettings.operational),
    }


def run_identity(study: Study, run: Run) -> Identity:
    identity = {
        "policy": policy_identity(study),
        "data": {"name": run.data, **data_identity(study, run.data)},
        "grader": grader_identity(study, training_grader(study)),
        **reward_identity(run),
    }
    if "unit_criteria" in reward_class(run.settings.reward).needs and (
        standard := study.standard_run(run.data)
    ):
        identity["standard_run"] = reward_identity(standard)
    return identity


def fixed_grader(study: Study) -> str | None:
    """The grader that the config names, or that a run has begun to train with."""
    if study.training.grader:
        return study.training.grader
    for manifest in sorted(study.layout.root.glob("runs/*/manifest.json")):
        if name := json.loads(manifest.read_bytes()).get("grader"):
            if name not in study.graders:
                raise InputError(f"graders.{name}: keep it, since run {manifest.parent.name} trained with it")
            return str(name)
    return None


def training_grader(study: Study) -> str:
    if name := fixed_grader(study):
        return name
    if not study.layout.selected.exists():
        raise ForkrlError("no grader has been selected yet: run the `selection` target first")
    return str(json.loads(study.layout.selected.read_bytes())["grader"])


def check_unchanged(study: Study, run: Run) -> None:
    """Refuse to go on if a run that has begun was given other settings than the config's."""
    layout = study.layout
    if not layout.manifest(run.name).exists():
        return
    recorded = json.loads(layout.manifest(run.name).read_bytes())["identity"]
    changes = list(_differences(recorded, run_identity(study, run)))
    *earlier, last = study.evaluated_steps(run.name)
    if layout.model(run.name, last).exists():
        lost = [step for step in earlier if not layout.model(run.name, step).exists()]
        changes += [f"evaluation.curve_every: the weights of step {step} were not kept" for step in lost[:1]]
    if changes:
        raise InputError(
            "\n  ".join([f"run {run.name} was trained with other settings:", *changes])
            + f"\nUndo the change, give the run a new name, or set it aside with `forkrl retire {run.name}` "
            "so that it is trained again. Nothing has been deleted."
        )


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif old != new:
        yield f"{path}: {json.dumps(old)} -> {json.dumps(new)}"


def _content(path: Path, key: str) -> str:
    if not path.is_file():
        raise InputError(f"{key}: there is no file at {path}")
    status = path.stat()
    return _remembered(path.resolve(), status.st_size, status.st_mtime_ns)


@cache
def _remembered(path: Path, size: int, modified: int) -> str:
    return file_fingerprint(path)
