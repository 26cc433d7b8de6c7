"""The work of one training process."""

import asyncio
import os
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoTokenizer
from transformers.utils.logging import disable_progress_bar
from trl import GRPOConfig

from forkrl.blocking import run_blocking
from forkrl.cpu import cpu_dtype
from forkrl.errors import ForkrlError, InputError
from forkrl.rewards import build_reward
from forkrl.rewards.base import Group, Reward
from forkrl.rewards.scored import Scored
from forkrl.rewards.trl import TrlReward
from forkrl.stages.graders import build_grader
from forkrl.stages.prepare import load_prepared
from forkrl.training.checkpoints import checkpoint_path
from forkrl.training.job import Job
from forkrl.training.keeper import Keeper
from forkrl.training.options import grpo_options
from forkrl.training.recorder import Recorder
from forkrl.training.schedule import schedule
from forkrl.training.stopping import Stopped, on_termination
from forkrl.training.trainer import RunTrainer

POLL_SECONDS = 0.25


def fit(job: Job, rendezvous: Path | None = None) -> None:
    """Train to the last step, or save and raise. Several processes meet through the file `rendezvous`."""
    study, run = job.study, job.study.run(job.run)
    checkpoints = study.layout.checkpoints(run.name)
    disable_progress_bar()
    groups = load_prepared(study, run)
    grader = build_grader(study, job.grader, urls=job.grader_urls, cache=False)
    run_blocking(grader.probe(), grader)
    options = grpo_options(run.training, run.seed, checkpoints)
    with (
        _process_group(options, run.training.ranks, rendezvous) as rank,
        closing(Recorder(study.layout.training(run.name), run.name, job.grader, rank, groups)) as recorder,
    ):
        keeper = Keeper(job, recorder)
        trainer = _build_trainer(job, options, keeper, build_reward(run.settings, grader), groups)
        with on_termination(keeper.ask_to_stop):
            try:
                trainer.train(str(checkpoint_path(checkpoints, job.saved_step)) if job.saved_step else None)
            except ForkrlError:
                recorder.add_unused_requests(trainer.state.global_step + 1, grader.take_usage())
                trainer.save()
                raise


def _build_trainer(
    job: Job, options: dict[str, Any], keeper: Keeper, reward: Reward, groups: Mapping[str, Group]
) -> RunTrainer:
    run = job.study.run(job.run)
    lora, loading = run.training.lora, options["model_init_kwargs"]
    if options.get("use_cpu") and loading.get("dtype") == "bfloat16":
        loading["dtype"] = cpu_dtype()
    try:
        config = GRPOConfig(**options)
    except (TypeError, ValueError) as error:
        raise InputError(f"TRL refuses the training settings (see training.trl and gpus): {error}") from None
    tasks = schedule([group.task for group in groups.values()], run)
    return RunTrainer(
        keeper,
        model=job.policy,
        args=config,
        reward_funcs=_StoppableReward(reward, keeper, groups),
        train_dataset=Dataset.from_list([{"prompt": t.chat(), "prompt_id": t.prompt_id} for t in tasks]),
        processing_class=AutoTokenizer.from_pretrained(job.policy, padding_side="left"),
        # PEFT keeps an adapter in float32 over bfloat16 weights.
        peft_config=lora
        and LoraConfig(
            r=lora.rank, lora_alpha=lora.alpha, target_modules="all-linear", task_type="CAUSAL_LM"
        ),
    )


class _StoppableReward(TrlReward):
    """Grading can take minutes, far longer than a cancelled job has left to save."""

    def __init__(self, reward: Reward, keeper: Keeper, groups: Mapping[str, Group]) -> None:
        super().__init__(
            reward,
            group_for=lambda row: groups[row["prompt_id"]],
            deadline=keeper.run.training.grading_deadline,
            log_sample=keeper.run.training.log_sample,
            failure_limit=None,
            on_batch=keeper.take_batch,
        )
        self.keeper = keeper

    async def _score(self, groups: Sequence[Group], log_sample: int, step: int) -> list[list[Scored]]:
        scoring = asyncio.ensure_future(super()._score(groups, log_sample, step))
        while not (await asyncio.wait([scoring], timeout=POLL_SECONDS))[0]:
            if cause := self.keeper.cause_to_stop():
                scoring.cancel()
                await asyncio.wait([scoring])
                raise Stopped(cause)
        try:
            return scoring.result()
        except Exception as error:
            # A bug in a user's reward should not cost the steps since the last checkpoint.
            if not isinstance(error, ForkrlError):
                traceback.print_exc()
            raise Stopped.by(error) from None


@contextmanager
def _process_group(options: Mapping[str, Any], ranks: int, rendezvous: Path | None) -> Iterator[int]:
    if rendezvous is None:
        yield 0
        return
    rank, on_cpu = int(os.environ["RANK"]), options.get("use_cpu")
    if not on_cpu:
        torch.cuda.set_device(rank)
    # accelerate and vLLM take up a group that is already there. A file opens no port, so jobs cannot collide.
    torch.distributed.init_process_group(
        "gloo" if on_cpu else "cuda:nccl,cpu:gloo",
        init_method=rendezvous.as_uri(),
        rank=rank,
        world_size=ranks,
        timeout=timedelta(seconds=options["ddp_timeout"]),
    )
    yield rank
    torch.distributed.destroy_process_group()
