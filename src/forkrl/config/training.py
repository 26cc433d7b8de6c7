"""How a policy is trained. The defaults are the paper's, but for the hardware."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from forkrl.settings import Name, Settings

# Resuming and the tables count on one batch of whole groups a step, and on checkpoints that we write.
RESERVED_TRL_OPTIONS = frozenset({
    "output_dir", "max_steps", "num_train_epochs", "num_generations", "num_iterations", "seed",
    "per_device_train_batch_size", "gradient_accumulation_steps", "steps_per_generation",
    "generation_batch_size", "max_completion_length", "shuffle_dataset", "ignore_data_skip",
    "remove_unused_columns", "save_strategy", "save_steps", "save_total_limit", "save_only_model",
    "enable_jit_checkpoint",
})  # fmt: skip


class LoraSettings(Settings):
    """A float32 adapter on every linear layer, over frozen base weights."""

    rank: PositiveInt = 16
    """The adapter's rank."""
    alpha: PositiveInt = 32
    """The adapter's scale."""


class TrainingSettings(Settings):
    # These change where and how fast a run trains, so changing them never retrains one.
    operational: ClassVar[set[str]] = {
        "grader", "cores", "micro_batch", "gpus", "grader_gpus", "processes", "save_every",
        "keep_checkpoints", "log_sample", "report_to", "minutes", "grading_deadline",
        "gradient_checkpointing",
    }  # fmt: skip

    grader: Name | None = None
    """The grader to train with. Naming one skips selection."""
    steps: PositiveInt = 291
    """Steps, each one batch of rollouts and one update."""
    prompts_per_step: PositiveInt = 128
    """Prompts in a step."""
    rollouts: int = Field(default=16, ge=2)
    """Responses sampled for each prompt."""
    max_prompt_tokens: PositiveInt = 584
    """Longer training prompts are dropped."""
    max_response_tokens: PositiveInt = 2000
    """The length cap, in training and evaluation."""
    temperature: PositiveFloat = 1.0
    """The sampling temperature."""
    learning_rate: PositiveFloat = 4.2e-6
    """Constant after the warm-up."""
    warmup: float = Field(default=0.05, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    weight_decay: NonNegativeFloat = 0.01
    """AdamW's weight decay."""
    kl: NonNegativeFloat = 0.01
    """The KL coefficient. At 0 no reference model is run."""
    lora: LoraSettings | None = None
    """Train an adapter. Left out, all weights are trained, in float32."""
    base_dtype: Literal["bfloat16", "float32"] = "bfloat16"
    """The type of the frozen weights under an adapter, and of the weights that generate for evaluation."""
    trl: dict[str, Any] = Field(default_factory=dict)
    """Further `GRPOConfig` options. A mapping, such as `model_init_kwargs`, adds to forkrl's own."""
    micro_batch: PositiveInt = 4
    """The most responses in one forward and backward pass on one device."""
    gradient_checkpointing: bool = True
    """Recompute activations to save memory."""
    gpus: NonNegativeInt = 0
    """GPUs that train and generate. At 0 the CPU does."""
    grader_gpus: NonNegativeInt = 0
    """Further GPUs in a training job, for replicas of a served grader."""
    processes: PositiveInt = 1
    """Training processes on a CPU. On GPUs there is one for each."""
    cores: PositiveInt | None = None
    """Cores for each job that runs a model. By default all that `--cores` gives, or on a cluster 4 a GPU."""
    save_every: PositiveInt = 25
    """Steps between checkpoints."""
    keep_checkpoints: PositiveInt = 2
    """Resumable checkpoints to keep. The weights of steps to be evaluated are kept besides."""
    log_sample: NonNegativeInt = 16
    """Responses a step that get the whole credit chain whatever the reward needs, and keep their reasons."""
    grading_deadline: PositiveFloat = 1200
    """Seconds that a step's grading may take. Grades still open then fail."""
    minutes: PositiveInt = 1440
    """The wall time that a training job asks a cluster for."""
    report_to: list[str] = Field(default_factory=list)
    """Trackers for TRL to log to, such as `wandb` or `tensorboard`."""

    @property
    def ranks(self) -> int:
        """The processes that train."""
        return self.gpus or self.processes

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.prompts_per_step % self.ranks:
            raise ValueError(
                f"prompts_per_step ({self.prompts_per_step}) must be a multiple of "
                f"{'gpus' if self.gpus else 'processes'} ({self.ranks}), so that each holds whole groups"
            )
        if reserved := sorted(RESERVED_TRL_OPTIONS.intersection(self.trl)):
            raise ValueError(
                f"trl may not set {', '.join(reserved)}: use the training settings steps, prompts_per_step, "
                "rollouts, micro_batch, max_response_tokens, save_every and keep_checkpoints, or seeds"
            )
        return self
