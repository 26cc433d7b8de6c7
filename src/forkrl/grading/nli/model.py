"""An entailment model, run on the CPU in batches of like length."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from forkrl.cpu import cpu_dtype
from forkrl.grading.failures import GraderError
from forkrl.grading.nli.pairs import Pair, Relation

# Enough for the matrix products to run at full speed, and few enough to stay in the processor's cache.
BATCH_TOKENS = 1024
WINDOW_OVERLAP_TOKENS = 64


class EntailmentModel:
    def __init__(self, path: str, revision: str | None = None) -> None:
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(
                path, revision=revision, split_special_tokens=True
            )
            self._model, loading = AutoModelForSequenceClassification.from_pretrained(
                path, revision=revision, dtype=cpu_dtype(), output_loading_info=True
            )
        except (OSError, ValueError) as error:
            raise GraderError(f"cannot load the NLI model {path!r}: {error}") from error
        config = self._model.config
        labels = {label.lower(): index for index, label in config.id2label.items()}
        if not {"entailment", "contradiction"} <= labels.keys() or loading["missing_keys"]:
            raise GraderError(
                f"{path!r} is not trained to label entailment and contradiction (its labels are "
                f"{', '.join(labels)}): use an NLI model, such as cross-encoder/nli-MiniLM2-L6-H768"
            )
        self._columns = [labels["entailment"], labels["contradiction"]]
        # RoBERTa counts two positions that it cannot use, and some tokenizers state no limit.
        self._window = min(self._tokenizer.model_max_length, config.max_position_embeddings - 2)

    def relate(self, pairs: Sequence[Pair]) -> list[Relation | None]:
        """A long premise is read whole, in overlapping windows. A hypothesis too long to fit gives None."""
        hypotheses = self._tokenizer([pair.hypothesis for pair in pairs], verbose=False)["input_ids"]
        readable = [index for index, ids in enumerate(hypotheses) if len(ids) <= self._window * 3 // 4]
        relations: list[Relation | None] = [None] * len(pairs)
        if not readable:
            return relations
        windows = self._tokenizer(
            [pairs[index].premise for index in readable],
            [pairs[index].hypothesis for index in readable],
            truncation="only_first",
            max_length=self._window,
            stride=min(WINDOW_OVERLAP_TOKENS, self._window // 8),
            return_overflowing_tokens=True,
        )
        owners = [readable[owner] for owner in windows.pop("overflow_to_sample_mapping")]
        for batch in _by_length([len(ids) for ids in windows["input_ids"]]):
            inputs = {name: [column[row] for row in batch] for name, column in windows.items()}
            for row, (entails, contradicts) in zip(batch, self._classify(inputs), strict=True):
                best = relations[owners[row]] or Relation(0, 0)
                relations[owners[row]] = Relation(
                    max(best.entails, entails), max(best.contradicts, contradicts)
                )
        return relations

    def _classify(self, inputs: dict[str, Any]) -> Any:
        with torch.inference_mode():
            logits = self._model(**self._tokenizer.pad(inputs, return_tensors="pt")).logits
        return logits.float().softmax(-1)[:, self._columns].tolist()


def _by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[row] > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(row)
    yield batch
