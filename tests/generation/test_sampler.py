import pytest
import torch
from peft import LoraConfig, get_peft_model
from support.tiny import END, tiny_policy
from transformers import AutoModelForCausalLM

from forkrl import cpu
from forkrl.errors import InputError
from forkrl.generation import Sampling, load_engine, sampler
from forkrl.generation.engine import Request
from forkrl.generation.sampler import pick_tokens, sample

PROMPTS = [(2, 5, 19), (2, 5, 20, 21, 22, 23, 24), (2, 30), (2, 5, 19)]
CHATS = [[{"role": "user", "content": text}] for text in ("what is water ?", "why")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_policy(tmp_path_factory.mktemp("policy")))


def adapted(folder, dtype=torch.float32):
    torch.manual_seed(0)
    config = LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
    return get_peft_model(AutoModelForCausalLM.from_pretrained(folder, dtype=dtype), config)


def plainly(model, request, temperature, max_tokens):
    """One response at a time, with no cache, padding or packing."""
    tokens = []
    for draw in torch.rand(max_tokens, generator=torch.Generator().manual_seed(request.seed)):
        logits = model(input_ids=torch.tensor([[*request.prompt, *tokens]])).logits[:, -1]
        tokens.append(pick_tokens(logits, temperature, draw[None]).item())
        if tokens[-1] == END:
            break
    return tokens


@pytest.mark.parametrize(("temperature", "rows"), [(0, 128), (1, 128), (1, 5)])
def test_every_shortcut_leaves_the_tokens_as_plain_decoding_gives_them(
    folder, monkeypatch, temperature, rows
):
    monkeypatch.setattr(sampler, "MAX_ROWS", rows)
    model = adapted(folder)
    requests = [Request(prompt, seed) for seed, prompt in enumerate(PROMPTS * 3)]
    drawn = sample(model, requests, temperature=temperature, max_tokens=20, stop={END})
    assert [one.tokens for one in drawn] == [plainly(model, request, temperature, 20) for request in requests]
    assert all(one.stopped == (one.tokens[-1] == END) for one in drawn)
    if temperature:
        assert {one.stopped for one in drawn} == {True, False}


def test_tokens_are_drawn_in_proportion_to_their_tempered_probability():
    logits = torch.tensor([0.0, 1, 0, 3, 0]).log().expand(1000, 5)
    picked = pick_tokens(logits, 0.5, torch.arange(1000) / 1000)
    assert picked.bincount(minlength=5).tolist() == pytest.approx([0, 100, 0, 900, 0], abs=1)
    assert set(picked.tolist()) == {1, 3}


def test_diverged_weights_are_an_error():
    with pytest.raises(FloatingPointError):
        pick_tokens(torch.full((1, 4), torch.nan), 1, torch.zeros(1))


def test_sampling_leaves_a_model_as_it_was_and_able_to_train(folder):
    model = adapted(folder, torch.bfloat16).train()
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    sample(model, [Request(PROMPTS[0], 0)], temperature=1, max_tokens=3, stop={END})
    assert model.training
    assert all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())
    model(input_ids=torch.tensor([PROMPTS[0]])).logits.sum().backward()
    assert all(weight.grad.any() for weight in model.parameters() if weight.requires_grad)


def test_packed_bfloat16_layers_give_the_adapted_models_logits(folder):
    model, ids = adapted(folder, torch.bfloat16), torch.tensor([PROMPTS[1]])
    with torch.no_grad():
        expected = model(input_ids=ids).logits
        with cpu.packed_linears(model):
            torch.testing.assert_close(model(input_ids=ids).logits, expected, atol=0.08, rtol=0)
        with model.disable_adapter():
            assert (model(input_ids=ids).logits - expected).abs().max() > 0.3


@pytest.mark.parametrize(("features", "dtype"), [({}, torch.float32), ({"amx_bf16": True}, torch.bfloat16)])
def test_bfloat16_is_used_only_with_instructions_for_it(monkeypatch, features, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert (cpu.cpu_dtype("bfloat16"), cpu.cpu_dtype("float32")) == (dtype, torch.float32)


def test_the_engine_repeats_a_seed_and_varies_between_seeds_and_samples(folder):
    with load_engine(folder) as engine:
        first, again, other = (engine.generate(CHATS, Sampling(1, 12, 3, seed)) for seed in (0, 0, 1))
        assert engine.generate([], Sampling(1, 12)) == []
    assert first == again
    assert list(map(len, first)) == [3, 3]
    texts = [one.text for group in first + other for one in group if one.finish_reason == "length"]
    assert len(set(texts)) == len(texts) > 4


def test_the_engine_applies_an_adapter(folder, tmp_path):
    adapted(folder).save_pretrained(tmp_path)
    with load_engine(folder) as base, load_engine(folder, adapter=tmp_path) as trained:
        assert base.generate(CHATS, Sampling(0, 12)) != trained.generate(CHATS, Sampling(0, 12))


def test_thinking_that_the_template_opened_and_the_policy_never_closed_is_no_answer(folder):
    with load_engine(folder) as engine:
        assert engine.generate(CHATS, Sampling(1, 12))[0][0].text
        engine.tokenizer.chat_template += "<think>\n"
        assert [group[0].text for group in engine.generate(CHATS, Sampling(1, 12))] == ["", ""]


def test_a_prompt_that_leaves_no_room_for_the_response_is_refused(folder):
    with load_engine(folder) as engine, pytest.raises(InputError, match="context of 4,096"):
        engine.generate(CHATS, Sampling(0, 4096))
