"""TRL's and PEFT's defaults suit a GPU. On a CPU, they spend most of an update moving memory."""

from functools import partial
from typing import Any

import trl.trainer.utils
from peft import PeftModel
from peft.tuners.lora import Linear as LoraLinear
from torch.nn.functional import linear

from forkrl.training.shared_tokens import share_tokens

# TRL passes some thirty times over each tile of logits. One this wide stays in the processor's cache.
VOCABULARY_TILE = 1024


def speed_up_cpu_update(model: Any) -> None:
    trl.trainer.utils._CHUNKED_LOGPROB_CHUNK_SIZE = VOCABULARY_TILE
    share_tokens(model.get_base_model() if isinstance(model, PeftModel) else model)
    for layer in model.modules():
        if type(layer) is LoraLinear:
            layer.forward = partial(_adapted, layer)


def _adapted(layer: Any, inputs: Any) -> Any:
    """Cast the small adapter to the activations' type, where PEFT casts the activations to the adapter's."""
    rows = inputs.flatten(0, -2)
    outputs = layer.base_layer(rows)
    for name in () if layer.disable_adapters else layer.active_adapters:
        down, up = layer.lora_A[name].weight, layer.lora_B[name].weight * layer.scaling[name]
        outputs.addmm_(linear(rows, down.to(rows.dtype)), up.to(rows.dtype).T)
    return outputs.unflatten(0, inputs.shape[:-1])
