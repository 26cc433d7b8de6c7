"""A forward pass that computes what rollouts have in common once, and computes no padding.

Where answers are short, about half of a micro-batch is copies of a few prompts. The rows are merged
into a tree of tokens, which all layers but attention take as one flat row.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from trl.trainer.utils import FusedCausalLMOutput

IGNORED = -100
ATTENTION = "forkrl_tree"
# In these, tokens meet only in plain causal attention.
MODEL_TYPES = {"llama", "qwen2", "qwen3"}


@dataclass(frozen=True)
class Tree:
    tokens: Any
    labels: Any
    """For each node, the next token if it is scored."""
    depths: Any
    paths: Any
    """Each row's nodes, padded on the right."""
    homes: Any
    """For each node, the row in whose path it first appears."""
    places: Any
    """The node at each position of the batch as it was given."""


def share_tokens(model: Any) -> None:
    """`model` has TRL's fused head. One of another kind is left as it is."""
    if model.config.model_type not in MODEL_TYPES or getattr(model.config, "sliding_window", None):
        return
    AttentionInterface.register(ATTENTION, _attend)
    AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
    model.set_attn_implementation(ATTENTION)
    model.forward = partial(_forward, model.forward)


def _forward(plain: Any, *arguments: Any, **options: Any) -> Any:
    if not options.get("fused_lm_head") or options.get("support_ids") is not None:
        return plain(*arguments, **options)
    labels = options["labels"][:, 1:]
    tree = _grow(options["input_ids"], options["attention_mask"], pad(labels, (0, 1), value=IGNORED))
    flat = plain(
        input_ids=tree.tokens[None],
        position_ids=tree.depths[None],
        attention_mask=torch.ones_like(tree.tokens[None]),
        shift_labels=tree.labels[None],
        fused_lm_head=True,
        tree=tree,
    )
    scored = labels != IGNORED
    log_probs, entropy = (field[0, tree.places[:, :-1]] * scored for field in (flat.log_probs, flat.entropy))
    return FusedCausalLMOutput(log_probs=log_probs, entropy=entropy, label_mask=scored)


def _grow(ids: Any, mask: Any, labels: Any) -> Tree:
    numbers: dict[tuple[int, int, int], int] = {}
    nodes: list[tuple[int, int, int, int]] = []
    paths, places = torch.zeros_like(ids), torch.zeros_like(ids)
    for row, present in enumerate(mask.bool()):
        path = [-1]
        for token, label in zip(ids[row, present].tolist(), labels[row, present].tolist(), strict=True):
            path.append(numbers.setdefault((path[-1], token, label), len(nodes)))
            if path[-1] == len(nodes):
                nodes.append((token, label, len(path) - 2, row))
        paths[row, : len(path) - 1] = places[row, present] = torch.tensor(path[1:], dtype=ids.dtype)
    tokens, node_labels, depths, homes = torch.tensor(nodes).T.contiguous()
    return Tree(tokens, node_labels, depths, paths[:, : depths.max() + 1], homes, places)


def _attend(module: Any, *states: Any, tree: Tree | None = None, **options: Any) -> tuple[Any, None]:
    if tree is None:
        plain: tuple[Any, None] = AttentionInterface()["sdpa"](module, *states, **options)
        return plain
    query, key, value = (_rows(state, tree) for state in states[:3])
    attended = scaled_dot_product_attention(
        query,
        key,
        value,
        dropout_p=options["dropout"],
        is_causal=True,
        scale=options["scaling"],
        enable_gqa=True,
    )
    by_place = attended.transpose(1, 2).flatten(0, 1)
    return by_place.index_select(0, tree.homes * tree.paths.shape[1] + tree.depths)[None].type_as(
        states[0]
    ), None


def _rows(state: Any, tree: Tree) -> Any:
    # In float32, because a shared token's gradient is a sum over its rows.
    nodes = state[0].transpose(0, 1).float()
    return nodes.index_select(0, tree.paths.flatten()).unflatten(0, tree.paths.shape).transpose(1, 2)
