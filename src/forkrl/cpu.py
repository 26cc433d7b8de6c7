"""Fast inference on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

# The batch size for which oneDNN lays weights out. Others still work.
TYPICAL_ROWS = 32


def has_bfloat16() -> bool:
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def cpu_dtype(wanted: str = "bfloat16") -> Any:
    """Without instructions for it, bfloat16 is emulated, and slower than float32, which holds it exactly."""
    return torch.bfloat16 if wanted == "bfloat16" and has_bfloat16() else torch.float32


@contextmanager
def packed_linears(model: Any) -> Iterator[None]:
    """Run each linear layer as one product with a copy of its weights, any LoRA adapter added in.

    oneDNN otherwise lays a bfloat16 matrix out anew at each call, which on a few rows costs as much as
    the product. The model's own weights are not touched: merging and unmerging would round them.
    """
    layers = {layer: layer.forward for layer in _linear_layers(model)}
    try:
        with torch.no_grad():
            for layer in layers:
                layer.forward = _packed_forward(layer)
        yield
    finally:
        for layer, forward in layers.items():
            layer.forward = forward


def _linear_layers(module: Any) -> Iterator[Any]:
    if type(getattr(module, "base_layer", module)) is torch.nn.Linear:
        yield module
    else:
        for child in module.children():
            yield from _linear_layers(child)


def _packed_forward(layer: Any) -> Any:
    base = getattr(layer, "base_layer", layer)
    weight, bias = base.weight, base.bias
    if base is not layer and not layer.disable_adapters:
        weight = (weight + sum(map(layer.get_delta_weight, layer.active_adapters))).to(weight.dtype)
    if weight.dtype != torch.bfloat16 or not has_bfloat16():
        return lambda rows: torch.nn.functional.linear(rows, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda rows: product(rows, packed, bias, "none", [], "")
