"""What the engines share, so that a policy sees the same tokens on a GPU and on a CPU."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from forkrl.errors import InputError
from forkrl.units import final_answer, opens_thinking

FinishReason = Literal["stop", "length"]


@dataclass(frozen=True, slots=True)
class Sampling:
    """Plain sampling: a model's own top-p, top-k and penalties are never applied."""

    temperature: float
    max_tokens: int
    samples: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.temperature >= 0 and self.max_tokens > 0 and self.samples > 0):
            raise InputError(f"{self} needs a temperature of 0 or more, and at least one token and sample")
        if self.temperature == 0 and self.samples > 1:
            raise InputError("greedy decoding gives one response: set a temperature, or ask for one sample")


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    """The answer, without any thinking."""
    finish_reason: FinishReason


@dataclass(frozen=True, slots=True)
class Request:
    prompt: tuple[int, ...]
    seed: int


@dataclass(frozen=True, slots=True)
class Continuation:
    tokens: list[int]
    """With the token that ended it, if one did."""
    stopped: bool


class Engine(ABC):
    tokenizer: Any
    context_tokens: int

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None:
        """Free the model's memory."""

    @abstractmethod
    def continue_prompts(self, requests: Sequence[Request], sampling: Sampling) -> list[Continuation]:
        """One continuation a request."""

    def generate(self, chats: Sequence[list[dict[str, str]]], sampling: Sampling) -> list[list[Completion]]:
        if not self.tokenizer.chat_template:
            raise InputError(f"{self.tokenizer.name_or_path} has no chat template: use an instruct model")
        texts = [
            self.tokenizer.apply_chat_template(c, add_generation_prompt=True, tokenize=False) for c in chats
        ]
        prompts = [self._encode(text, sampling.max_tokens) for text in texts]
        samples = range(sampling.samples)
        requests = [
            Request(prompt, _seed(sampling.seed, place, sample))
            for place, prompt in enumerate(prompts)
            for sample in samples
        ]
        continuations = iter(self.continue_prompts(requests, sampling) if requests else ())
        return [[self._decode(next(continuations), opens_thinking(text)) for _ in samples] for text in texts]

    def _encode(self, text: str, max_tokens: int) -> tuple[int, ...]:
        prompt = tuple(self.tokenizer.encode(text, add_special_tokens=False))
        if len(prompt) + max_tokens > self.context_tokens:
            raise InputError(
                f"a prompt of {len(prompt):,} tokens and a response of {max_tokens:,} do not fit the "
                f"policy's context of {self.context_tokens:,}: lower the length cap or drop the prompt"
            )
        return prompt

    def _decode(self, continuation: Continuation, opened: bool) -> Completion:
        tokens = continuation.tokens[:-1] if continuation.stopped else continuation.tokens
        text = final_answer(self.tokenizer.decode(tokens, skip_special_tokens=True), opened=opened)
        return Completion(text, "stop" if continuation.stopped else "length")


def _seed(*parts: int) -> int:
    # Adding the parts up would give seed 1's first sample the draws of seed 0's second.
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])
