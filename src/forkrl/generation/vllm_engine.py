"""Generation on GPUs."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from forkrl.errors import InputError
from forkrl.generation.engine import Continuation, Engine, Request, Sampling


class VllmEngine(Engine):
    def __init__(self, model: str, adapter: Path | None, gpus: int, dtype: str) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        from transformers import AutoConfig, AutoTokenizer
        from vllm import LLM
        from vllm.lora.request import LoRARequest

        self.tokenizer = AutoTokenizer.from_pretrained(model)
        heads = AutoConfig.from_pretrained(model).get_text_config().num_attention_heads
        self._adapter = LoRARequest("policy", 1, str(adapter)) if adapter else None
        self._llm = LLM(
            model,
            dtype=dtype,
            # vLLM refuses a number of GPUs that does not divide the heads, as 8 does not divide Qwen's 28.
            tensor_parallel_size=max(count for count in range(1, gpus + 1) if heads % count == 0),
            # As much of the model's context as the memory holds.
            max_model_len=-1,
            **({"enable_lora": True, "max_lora_rank": _rank_allowing(adapter)} if adapter else {}),
        )
        self.context_tokens = self._llm.model_config.max_model_len

    def close(self) -> None:
        self._llm.llm_engine.engine_core.shutdown()

    def continue_prompts(self, requests: Sequence[Request], sampling: Sampling) -> list[Continuation]:
        from vllm import SamplingParams

        results = self._llm.generate(
            [{"prompt_token_ids": list(request.prompt)} for request in requests],
            [
                SamplingParams(temperature=sampling.temperature, max_tokens=sampling.max_tokens, seed=r.seed)
                for r in requests
            ],
            lora_request=self._adapter,
        )
        outputs = [result.outputs[0] for result in results]
        if unfinished := {output.finish_reason for output in outputs} - {"stop", "length"}:
            raise RuntimeError(f"vLLM ended some responses with {unfinished}")
        return [Continuation(list(output.token_ids), output.finish_reason == "stop") for output in outputs]


def _rank_allowing(adapter: Path) -> int:
    from vllm.config.lora import MaxLoRARanks

    rank = json.loads((adapter / "adapter_config.json").read_text(encoding="utf-8"))["r"]
    allowed: tuple[int, ...] = get_args(MaxLoRARanks)
    if rank > max(allowed):
        raise InputError(f"the adapter's rank is {rank}; vLLM serves up to {max(allowed)}")
    return min(limit for limit in allowed if limit >= rank)
