"""TRL's GRPO trainer, with the points at which a run is timed, saved and stopped."""

import math
import time
from typing import Any

from transformers import PrinterCallback, TrainerCallback, set_seed
from trl import GRPOTrainer

from forkrl.fingerprints import fingerprint
from forkrl.generation.engine import Request
from forkrl.generation.sampler import sample
from forkrl.training.cpu_update import speed_up_cpu_update
from forkrl.training.keeper import Keeper
from forkrl.training.stopping import Stopped


class RunTrainer(GRPOTrainer):
    """Until the optimiser steps, the weights are those of the last whole step, so it may stop and save."""

    def __init__(self, keeper: Keeper, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.keeper = keeper
        if self.args.use_cpu:
            speed_up_cpu_update(self.model)
        self.remove_callback(PrinterCallback)
        self.add_callback(_StepHooks(self))

    def save(self) -> None:
        self.keeper.save(self.state.global_step, lambda: self._save_checkpoint(self.model, trial=None))

    def seed_for(self, *parts: object) -> int:
        return int(fingerprint(self.args.seed, self.state.global_step, *parts), 16) % 2**32

    def training_step(self, *arguments: Any, **options: Any) -> Any:
        self.keeper.stop_if_asked()
        return super().training_step(*arguments, **options)

    def create_model_card(self, *arguments: Any, **options: Any) -> None:
        """The manifest describes the run."""

    def _generate(self, prompts: Any) -> Any:
        started = time.monotonic()
        generated = super()._generate(prompts)
        self.keeper.generation_seconds = time.monotonic() - started
        self.keeper.stop_if_asked()
        return generated

    def _generate_single_turn(self, prompt_ids: Any, images: Any, num_generations: int) -> Any:
        if not _samples_plainly_on_cpu(self.args):
            return super()._generate_single_turn(prompt_ids, images, num_generations)
        # Seeded by place in the whole batch, so that the number of processes does not change the rollouts.
        places = enumerate(prompt_ids, self.args.process_index * len(prompt_ids))
        drawn = sample(
            self.model,
            [Request(tuple(prompt), self.seed_for("rollout", place)) for place, prompt in places],
            temperature=self.temperature,
            max_tokens=self.max_completion_length,
            stop=self.eos_token_ids,
        )
        return [continuation.tokens for continuation in drawn], None, None

    def _calculate_rewards(self, *arguments: Any) -> Any:
        started = time.monotonic()
        rewards = super()._calculate_rewards(*arguments)
        self.keeper.grading_seconds = time.monotonic() - started
        return rewards

    def _get_grad_norm(self, *arguments: Any, **options: Any) -> Any:
        norm = super()._get_grad_norm(*arguments, **options)
        # The trainer would apply it, and hide the loss that is not a number from its logs.
        if not math.isfinite(norm):
            raise Stopped("the gradient is not a finite number: lower training.learning_rate")
        return norm


class _StepHooks(TrainerCallback):
    def __init__(self, trainer: RunTrainer) -> None:
        self.trainer = trainer

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # TRL seeds with seed + rank, which would give one seed's second GPU the next seed's draws.
        set_seed(self.trainer.seed_for("rank", args.process_index))
        self.trainer.keeper.begin_step()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        keeper = self.trainer.keeper
        for name, seconds in keeper.end_step(state.global_step).items():
            self.trainer._metrics["train"][name].append(seconds)
        if keeper.is_due(state.global_step):
            self.trainer.save()


def _samples_plainly_on_cpu(args: Any) -> bool:
    other_engine = args.use_vllm or args.use_transformers_continuous_batching
    filtered = args.top_p < 1 or args.top_k or args.min_p or args.repetition_penalty != 1
    return bool(args.use_cpu and not (other_engine or filtered or args.generation_kwargs))
