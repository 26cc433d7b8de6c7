"""Generation on a CPU."""

from collections.abc import Sequence
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

from forkrl.cpu import cpu_dtype
from forkrl.generation.engine import Continuation, Engine, Request, Sampling
from forkrl.generation.sampler import sample, stop_tokens
from forkrl.progress import progress


class CpuEngine(Engine):
    def __init__(self, model: str, adapter: Path | None, dtype: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self._model = AutoModelForCausalLM.from_pretrained(model, dtype=cpu_dtype(dtype))
        self.context_tokens = self._model.config.get_text_config().max_position_embeddings
        if adapter:
            from peft import PeftModel

            self._model = PeftModel.from_pretrained(self._model, adapter)

    def close(self) -> None:
        del self._model

    def continue_prompts(self, requests: Sequence[Request], sampling: Sampling) -> list[Continuation]:
        with progress("Generating", len(requests)) as advance:
            return sample(
                self._model,
                requests,
                temperature=sampling.temperature,
                max_tokens=sampling.max_tokens,
                stop=stop_tokens(self._model, self.tokenizer),
                advance=advance,
            )
