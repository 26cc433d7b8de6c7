"""Sharing a job's GPUs between the trainer and its grader."""

import os
from dataclasses import dataclass

from forkrl.config.training import TrainingSettings
from forkrl.errors import InputError


@dataclass(frozen=True)
class Devices:
    trainer: list[str]
    grader: list[str]


def split_devices(training: TrainingSettings, *, grader_is_served: bool) -> Devices:
    wanted = training.gpus + (training.grader_gpus if grader_is_served else 0)
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(wanted))))
    visible = [device.strip() for device in listed.split(",") if device.strip()]
    if len(visible) < wanted:
        raise InputError(
            f"training.gpus and training.grader_gpus ask for {wanted} GPUs, "
            f"but CUDA_VISIBLE_DEVICES gives this job {len(visible)}"
        )
    return Devices(visible[: training.gpus], visible[training.gpus : wanted])
