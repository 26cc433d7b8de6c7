"""Sampling from a transformers model on a CPU, for training and evaluation alike.

Unlike `generate`, it reads a group's prompt once, and spends nothing on a response that has ended.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch

from forkrl.cpu import packed_linears
from forkrl.generation.cache import roomy_cache
from forkrl.generation.engine import Continuation, Request

# These bound a batch's memory. Past about this many rows, a token gets no cheaper.
MAX_ROWS = 128
MAX_CACHED_TOKENS = 49_152
MAX_PREFILL_TOKENS = 8_192


def stop_tokens(model: Any, tokenizer: Any) -> set[int]:
    listed = model.generation_config.eos_token_id
    return {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])} - {None}


def sample(
    model: Any,
    requests: Sequence[Request],
    *,
    temperature: float,
    max_tokens: int,
    stop: Collection[int],
    advance: Callable[[int], None] = lambda count: None,
) -> list[Continuation]:
    """Continue each prompt from the model's current weights, and leave the model as it was."""
    tokens: dict[int, list[int]] = {}
    was_training = model.training
    model.eval()
    try:
        with packed_linears(model), torch.inference_mode(), warnings.catch_warnings():
            # Its new name is unknown to the transformers that vLLM needs.
            warnings.filterwarnings("ignore", "`past_key_values` is deprecated")
            for batch in _batches(requests, max_tokens):
                drawn = _decode(model, [requests[i] for i in batch], temperature, max_tokens, stop, advance)
                tokens.update(zip(batch, drawn, strict=True))
    finally:
        model.train(was_training)
    return [Continuation(tokens[i], tokens[i][-1] in stop) for i in range(len(requests))]


def _batches(requests: Sequence[Request], max_tokens: int) -> Iterator[list[int]]:
    batch: list[int] = []
    prompts: set[tuple[int, ...]] = set()
    for index in sorted(range(len(requests)), key=lambda i: (len(requests[i].prompt), requests[i].prompt)):
        prompt = requests[index].prompt
        if batch and (
            len(batch) == MAX_ROWS
            or (len(batch) + 1) * (len(prompt) + max_tokens) > MAX_CACHED_TOKENS
            or len(prompts | {prompt}) * len(prompt) > MAX_PREFILL_TOKENS
        ):
            yield batch
            batch, prompts = [], set()
        batch.append(index)
        prompts.add(prompt)
    if batch:
        yield batch


def _decode(
    model: Any,
    requests: Sequence[Request],
    temperature: float,
    max_tokens: int,
    stop: Collection[int],
    advance: Callable[[int], None],
) -> list[list[int]]:
    prompts = list(dict.fromkeys(request.prompt for request in requests))
    width = max(map(len, prompts))
    ids = torch.tensor([(0,) * (width - len(prompt)) + prompt for prompt in prompts])
    mask = torch.arange(width + max_tokens) >= torch.tensor([[width - len(prompt)] for prompt in prompts])
    cache = roomy_cache(model.config, width + max_tokens)

    def next_logits(ids: Any, length: int) -> Any:
        seen = mask[:, :length]
        positions = (seen.cumsum(1)[:, -ids.shape[1] :] - 1).clamp(min=0)
        options = {"past_key_values": cache, "use_cache": True, "logits_to_keep": 1}
        return model(input_ids=ids, attention_mask=seen, position_ids=positions, **options).logits[:, -1]

    rows = torch.tensor([prompts.index(request.prompt) for request in requests])
    logits = next_logits(ids, width)[rows]
    cache.reorder_cache(rows)
    mask = mask[rows]
    # Each response has draws of its own, so that it does not depend on what shares its batch.
    draws = torch.stack(
        [torch.rand(max_tokens, generator=torch.Generator().manual_seed(r.seed)) for r in requests]
    )
    tokens: list[list[int]] = [[] for _ in requests]
    running = list(range(len(requests)))
    for step in range(max_tokens):
        picked = pick_tokens(logits, temperature, draws[running, step])
        for request, token in zip(running, picked.tolist(), strict=True):
            tokens[request].append(token)
        kept = _close_gaps([tokens[request][-1] not in stop and step + 1 < max_tokens for request in running])
        advance(len(running) - len(kept))
        if not kept:
            break
        if len(kept) < len(running):
            cache.reorder_cache(torch.tensor(kept))
            mask, picked, running = mask[kept], picked[kept], [running[row] for row in kept]
        logits = next_logits(picked[:, None], width + step + 1)
    return tokens


def pick_tokens(logits: Any, temperature: float, draws: Any) -> Any:
    """Invert the cumulative distribution: `torch.multinomial` draws a number for each possible token."""
    if temperature == 0:
        return logits.argmax(-1)
    cumulative = (logits.float() / temperature).softmax(-1).cumsum(-1)
    if not cumulative[:, -1].isfinite().all():
        raise FloatingPointError("the policy's probabilities are not numbers: its weights have diverged")
    return torch.searchsorted(cumulative, (1 - draws[:, None]) * cumulative[:, -1:])[:, 0]


def _close_gaps(alive: Sequence[bool]) -> list[int]:
    """The rows that go on, the last of them moved into the gaps, so that most of the cache stays put."""
    count = sum(alive)
    spare = (row for row in range(count, len(alive)) if alive[row])
    return [row if alive[row] else next(spare) for row in range(count)]
