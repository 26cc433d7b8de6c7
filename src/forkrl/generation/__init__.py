"""Sampling a policy's responses: vLLM on GPUs and transformers on a CPU, behind one interface."""

from contextlib import AbstractContextManager
from pathlib import Path

from forkrl.generation.engine import Completion, Engine, Sampling

__all__ = ["Completion", "Engine", "Sampling", "load_engine"]


def load_engine(
    model: str, *, adapter: Path | None = None, gpus: int = 0, dtype: str = "bfloat16"
) -> AbstractContextManager[Engine]:
    if gpus:
        from forkrl.generation.vllm_engine import VllmEngine

        return VllmEngine(model, adapter, gpus, dtype)
    from forkrl.generation.cpu_engine import CpuEngine

    return CpuEngine(model, adapter, dtype)
