import pytest
import torch
import trl.trainer.utils
from peft import LoraConfig, get_peft_model
from support.tiny import END, tiny_policy
from transformers import AutoModelForCausalLM

from forkrl.generation.engine import Request
from forkrl.generation.sampler import sample
from forkrl.training.cpu_update import speed_up_cpu_update

# Prompts padded on the left and responses on the right. Two rows are the same, and a third forks from them.
IDS = torch.tensor([
    [2, 5, 19, 20, 21, 22, 23, 3],
    [2, 5, 19, 20, 21, 22, 23, 3],
    [2, 5, 19, 20, 21, 24, 0, 0],
    [0, 2, 5, 25, 26, 27, 28, 0],
])  # fmt: skip
PROMPT_WIDTH = 4


@pytest.fixture(autouse=True)
def restored_tile(monkeypatch):
    # Also fails if TRL renames the setting, which would otherwise only cost speed, silently.
    tile = "_CHUNKED_LOGPROB_CHUNK_SIZE"
    monkeypatch.setattr(trl.trainer.utils, tile, getattr(trl.trainer.utils, tile))


def policy(folder, dtype=torch.float32, lora=True):
    model = AutoModelForCausalLM.from_pretrained(tiny_policy(folder), dtype=dtype)
    trl.trainer.utils.add_fused_lm_head(model, temperature=0.8, outputs=("log_probs", "entropy"))
    torch.manual_seed(0)
    config = LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
    return get_peft_model(model, config) if lora else model


def score(model):
    labels = IDS.masked_fill(IDS == 0, -100)
    labels[:, :PROMPT_WIDTH] = -100
    return model(input_ids=IDS, attention_mask=(IDS != 0).long(), labels=labels, fused_lm_head=True)


def measure(model):
    scored = score(model)
    loss = (scored.log_probs * torch.tensor([[1.0], [0.5], [-2.0], [0.7]])).sum()
    gradients = torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])
    return scored.log_probs, scored.entropy, torch.cat([gradient.flatten() for gradient in gradients])


@pytest.mark.parametrize(
    ("dtype", "lora", "tolerance"),
    [(torch.float32, True, 1e-5), (torch.float32, False, 1e-5), (torch.bfloat16, True, 0.05)],
)
def test_the_fast_update_has_the_plain_ones_scores_and_gradients(tmp_path, dtype, lora, tolerance):
    model = policy(tmp_path, dtype, lora)
    plain = measure(model)
    speed_up_cpu_update(model)
    for ours, expected in zip(measure(model), plain, strict=True):
        assert (ours - expected).norm() < tolerance * expected.norm()


def test_shared_tokens_and_padding_are_not_computed(tmp_path):
    model, seen = policy(tmp_path), []
    speed_up_cpu_update(model)
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: seen.append(ids[0].numel()))
    score(model)
    assert seen == [8 + 0 + 2 + 4]


def test_the_reference_model_and_sampling_are_unchanged(tmp_path):
    model = policy(tmp_path)

    def observe():
        requests = [Request((2, 5, 19), 0), Request((2, 20), 1)]
        drawn = sample(model, requests, temperature=1, max_tokens=8, stop={END})
        with model.disable_adapter():
            return drawn, score(model).log_probs

    drawn, reference = observe()
    speed_up_cpu_update(model)
    assert observe()[0] == drawn
    torch.testing.assert_close(observe()[1], reference)
