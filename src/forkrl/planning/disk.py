"""The disk space that a study still needs. These are round figures."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from forkrl.config.study import Study
from forkrl.models import is_folder, model_folder_name
from forkrl.planning.estimate import Line, steps_left
from forkrl.planning.load import BYTES_A_TOKEN
from forkrl.planning.rehearsal import Rehearsal
from forkrl.store.layout import BASE
from forkrl.workflow.job import Job
from forkrl.workflow.jobs import Jobs

SIZE_IN_A_NAME = re.compile(r"(?<![A-Za-z\d.])(\d+(?:\.\d+)?)([BM])(?![A-Za-z])", re.IGNORECASE)
WEIGHT_BYTES = 4
# Float32 weights, and AdamW's two moments.
CHECKPOINT_BYTES = 12
# A response is stored whole and as units, compressed to about a third, beside its verdicts.
TABLE_BYTES_A_CHARACTER = 0.8
TABLE_BYTES_A_RESPONSE = 300
CACHE_BYTES_AN_ANSWER = 4096


def model_on_disk(study: Study, name: str, revision: str | None) -> Path | None:
    if is_folder(name):
        return Path(name)
    record = study.layout.models / model_folder_name(name, revision) / "model.json"
    return Path(json.loads(record.read_bytes())["path"]) if record.exists() else None


def parameters(study: Study, name: str, revision: str | None) -> float | None:
    """From the weights where they are on disk, and otherwise from a name such as Qwen2.5-7B."""
    if (folder := model_on_disk(study, name, revision)) and (files := list(folder.glob("*.safetensors"))):
        config = json.loads((folder / "config.json").read_bytes())
        width = 4 if config.get("dtype", config.get("torch_dtype")) == "float32" else 2
        return sum(file.stat().st_size for file in files) / width
    if size := SIZE_IN_A_NAME.search(name):
        return float(size[1]) * (1e9 if size[2] in "Bb" else 1e6)
    return None


def disk_needs(
    jobs: Jobs, pending: set[Job], rehearsal: Rehearsal, lines: Sequence[Line]
) -> dict[str, float | None]:
    """Bytes for each use, or None where a model's size is unknown."""
    study = jobs.study
    policy = parameters(study, study.policy, study.policy_revision)
    weights = tables = 0.0
    for run in (run for run in study.all_runs.values() if jobs.train(run.name) in pending):
        training = run.training
        # An adapter grows with the rank and with the layers' widths, so slower than the model does.
        trained = training.lora.rank * (policy or 0) ** (2 / 3) if training.lora else policy or 0
        kept = min(training.keep_checkpoints + 1, -(-training.steps // training.save_every))
        weights += trained * (CHECKPOINT_BYTES * kept + WEIGHT_BYTES * len(study.evaluated_steps(run.name)))
        responses = steps_left(study, run) * training.prompts_per_step * training.rollouts
        tables += responses * _response_bytes(rehearsal.response_tokens(run.name))
    for name in (BASE, *study.all_runs):
        for dataset in (d for d in study.evaluated_datasets(name) if jobs.rollout(name, d) in pending):
            asked = rehearsal.chosen(dataset, lambda prompt: prompt.in_table or prompt.in_curve)
            responses = len(asked) * len(study.evaluated_steps(name, dataset)) * study.evaluation.samples
            tables += responses * _response_bytes(rehearsal.response_tokens(name))
    cached = [line.load for line in lines if not line.stage.startswith("train ")]
    needs = {
        "Checkpoints and weights": None if policy is None else weights,
        "Tables": tables,
        "Grader cache": sum(
            load.requests * CACHE_BYTES_AN_ANSWER + load.output_tokens * BYTES_A_TOKEN for load in cached
        ),
    }
    for folder, (name, revision) in jobs.downloads.items():
        if jobs.fetch(folder) in pending:
            size = parameters(study, name, revision)
            needs[f"Download of {name}"] = size and size * (1 if "FP8" in name.upper() else 2)
    return needs


def _response_bytes(tokens: int) -> float:
    return tokens * BYTES_A_TOKEN * TABLE_BYTES_A_CHARACTER + TABLE_BYTES_A_RESPONSE
