"""A run's settings as `GRPOConfig` options. Each comment says why TRL's default will not do."""

from pathlib import Path
from typing import Any

from forkrl.config.training import TrainingSettings


def grpo_options(training: TrainingSettings, seed: int, checkpoints: Path) -> dict[str, Any]:
    rollouts_per_rank = training.prompts_per_step // training.ranks * training.rollouts
    micro_batch = max(size for size in range(1, training.micro_batch + 1) if rollouts_per_rank % size == 0)
    options: dict[str, Any] = {
        "output_dir": str(checkpoints),
        "seed": seed,
        "max_steps": training.steps,
        # One batch of rollouts and one update a step, as in the paper.
        "num_generations": training.rollouts,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": rollouts_per_rank // micro_batch,
        # The data set is already every step's prompts in order.
        "shuffle_dataset": False,
        "max_completion_length": training.max_response_tokens,
        "temperature": training.temperature,
        "learning_rate": training.learning_rate,
        # TRL decays the rate to zero; the paper holds it.
        "lr_scheduler_type": "constant_with_warmup",
        "warmup_steps": training.warmup,
        "weight_decay": training.weight_decay,
        # TRL has no KL term by default, and weights it by the policy ratio. The paper's is the plain k3.
        "beta": training.kl,
        "use_bias_correction_kl": False,
        # A mean over all tokens. It is TRL's default today, and is pinned because `grpo` is biased by length.
        "loss_type": "dapo",
        # Cut rollouts stay in the loss, or padding up to the cap would never be punished.
        "mask_truncated_completions": False,
        "model_init_kwargs": {
            # At the paper's learning rate, bfloat16 weights would round most updates away.
            "dtype": training.base_dtype if training.lora else "float32",
            # TRL's `auto` would spread each process's reference model over all the GPUs.
            "device_map": None,
            # On a GPU, transformers would fetch kernels from the Hub, and fail on a node with no network.
            "use_kernels": False,
        },
        "activation_checkpointing": training.gradient_checkpointing,
        # The trainer's own saving cannot tell a whole checkpoint from a cut one, and can save mid-update.
        "save_strategy": "no",
        "logging_steps": 1,
        "disable_tqdm": True,
        "report_to": training.report_to,
        # Fast processes wait here for the slowest one's grades, and for the first to write a checkpoint.
        "ddp_timeout": int(training.grading_deadline) + 1800,
        "ddp_find_unused_parameters": False,
    }
    options |= _gpu_options(training) if training.gpus else _cpu_options()
    # A user who sets one key of `model_init_kwargs` or `fsdp_config` keeps our others.
    return options | {
        name: options[name] | value if isinstance(value, dict) and name in options else value
        for name, value in training.trl.items()
    }


def _cpu_options() -> dict[str, Any]:
    return {"use_cpu": True, "bf16": False, "dataloader_pin_memory": False}


def _gpu_options(training: TrainingSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        # Mixed precision: the passes run in bfloat16, over float32 trained weights.
        "bf16": True,
        # Each GPU generates in turn with training, and vLLM gives its memory back in between.
        "use_vllm": True,
        "vllm_mode": "colocate",
        "vllm_enable_sleep_mode": True,
        # TRL's 0.3 leaves a 7B model almost no room for its rollouts.
        "vllm_gpu_memory_utilization": 0.45,
        "vllm_max_model_length": training.max_prompt_tokens + training.max_response_tokens,
        # The paper has no such correction, and TRL's masks whole responses by a sum over their tokens,
        # which would be a hidden length penalty.
        "vllm_importance_sampling_correction": False,
    }
    # An adapter's optimiser is small, so each GPU keeps a whole copy of the model.
    if training.gpus > 1 and not training.lora:
        options |= {
            "fsdp": True,
            "fsdp_config": {
                "version": 2,
                # Whole weights, so that a checkpoint is also a model and resumes on any number of GPUs.
                "state_dict_type": "FULL_STATE_DICT",
                "activation_checkpointing": training.gradient_checkpointing,
            },
            "activation_checkpointing": False,
            # Otherwise each GPU holds unsharded gradients between micro-batches.
            "accelerator_config": {"gradient_accumulation_kwargs": {"sync_each_batch": True}},
        }
    return options
