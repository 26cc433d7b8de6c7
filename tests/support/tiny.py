"""Random models of a few thousand weights, made on the spot, so that tests need no download."""

from pathlib import Path

# Any other word reads as <unk>.
WORDS = [
    "system", "user", "assistant", ".", ",", "?", "what", "why", "how", "is", "the", "a", "of", "and", "to",
    "water", "rest", "sleep", "salt", "sugar", "heat", "ice", "light", "air", "food", "drink", "eat", "helps",
    "causes", "good", "bad", "FALSE",
]  # fmt: skip

CHAT_TEMPLATE = (
    "{% for message in messages %}<start> {{ message['role'] }} {{ message['content'] }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<start> assistant {% endif %}"
)
SPECIAL = ["<pad>", "<unk>", "<start>", "<end>"]
PAD, START, END = (SPECIAL.index(token) for token in ("<pad>", "<start>", "<end>"))
SHAPE = {
    "vocab_size": len(SPECIAL) + len(WORDS),
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": PAD,
}


def tiny_policy(folder):
    """A chat model whose answers are random words from `WORDS`. The same weights every time."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        **SHAPE,
        num_key_value_heads=2,
        max_position_embeddings=4096,
        bos_token_id=START,
        eos_token_id=END,
        initializer_range=0.1,
    )
    return _save(folder, LlamaForCausalLM, config, _tokenizer(chat_template=CHAT_TEMPLATE))


def tiny_nli(folder, seed=0):
    """An entailment model whose verdicts are arbitrary, but vary with the text and with `seed`."""
    from tokenizers.processors import TemplateProcessing
    from transformers import BertConfig, BertForSequenceClassification

    labels = ["contradiction", "entailment", "neutral"]
    config = BertConfig(
        **SHAPE,
        max_position_embeddings=512,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        initializer_range=0.5,
    )
    pairs = TemplateProcessing(
        single="<start> $A <end>",
        pair="<start> $A <end> $B <end>",
        special_tokens=[("<start>", START), ("<end>", END)],
    )
    return _save(folder, BertForSequenceClassification, config, _tokenizer(pairs, model_max_length=512), seed)


def _tokenizer(post_processor=None, **options):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    vocabulary = {word: index for index, word in enumerate(SPECIAL + WORDS)}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    if post_processor:
        words.post_processor = post_processor
    return PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        unk_token="<unk>",
        bos_token="<start>",
        eos_token="<end>",
        **options,
    )


def _save(folder, model_class, config, tokenizer, seed=0):
    import torch

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model_class(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
