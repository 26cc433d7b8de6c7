"""The data stage: a data set's prompts, split and checked, as tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from forkrl.config.study import Study
from forkrl.datasets.sources import TokenCounter
from forkrl.datasets.splits import Splits, describe_drops, split_dataset, with_pools
from forkrl.errors import InputError
from forkrl.grading.chat.sizes import context_needed
from forkrl.grading.settings import ChatGraderSettings
from forkrl.models import local_model
from forkrl.store.rows import Prompt, Tables
from forkrl.task import Task

TOKENIZER_BATCH = 1024


def prepare_data(study: Study, name: str) -> str:
    """Write the tables, and return a line that says what they hold."""
    splits = study_splits(study, name, policy_token_counter(study))
    if problems := [*split_problems(study, name, splits), *context_problems(study, name, splits.prompts)]:
        raise InputError("\n".join(problems))
    tables = Tables("prompts", "criteria", "drops")
    for prompt in splits.prompts:
        tables.add_prompt(prompt)
    for reason, count in sorted(splits.drops.items()):
        tables.add("drops", dataset=name, reason=reason, count=count)
    tables.write(study.layout.data(name))
    sizes = f"{len(splits.train):,} train, {len(splits.dev):,} dev and {len(splits.test):,} test prompts"
    return f"{name}: {sizes}{describe_drops(splits.drops, '. Left out: ')}"


def study_splits(study: Study, name: str, count_tokens: TokenCounter) -> Splits:
    if name not in study.data:
        raise InputError(f"the study has no data set {name!r}; it has {', '.join(study.data)}")
    limit = study.training.max_prompt_tokens
    trained_elsewhere = (
        prompt
        for other, settings in study.data.items()
        if other != name and name in settings.also_test_on and not settings.evaluation_only
        for prompt in split_dataset(other, settings, count_tokens, limit).train
    )
    return pooled(study, name, split_dataset(name, study.data[name], count_tokens, limit, trained_elsewhere))


def pooled(study: Study, name: str, splits: Splits) -> Splits:
    def marked(split: str, prompts: list[Prompt]) -> list[Prompt]:
        if split not in study.evaluation.splits:
            return prompts
        return with_pools(prompts, study.data[name], study.evaluation.prompts, study.evaluation.curve_prompts)

    return replace(splits, dev=marked("dev", splits.dev), test=marked("test", splits.test))


def policy_token_counter(study: Study) -> TokenCounter:
    @cache
    def tokenizer() -> Any:
        from transformers import AutoTokenizer

        loaded = AutoTokenizer.from_pretrained(local_model(study, study.policy, study.policy_revision))
        if not loaded.chat_template:
            raise InputError(
                f"policy: {study.policy} has no chat template; choose an instruction-tuned model"
            )
        return loaded

    def count(tasks: Sequence[Task]) -> list[int]:
        from jinja2 import TemplateError

        lengths: list[int] = []
        for start in range(0, len(tasks), TOKENIZER_BATCH):
            batch = tasks[start : start + TOKENIZER_BATCH]
            texts = []
            for task in batch:
                try:
                    texts.append(
                        tokenizer().apply_chat_template(
                            task.chat(), add_generation_prompt=True, tokenize=False
                        )
                    )
                except TemplateError as error:
                    raise InputError(
                        f"the policy's chat template refuses {task.prompt_id}: {error}"
                    ) from None
            lengths += map(len, tokenizer()(texts, add_special_tokens=False, verbose=False)["input_ids"])
        return lengths

    return count


def split_problems(study: Study, name: str, splits: Splits) -> Iterator[str]:
    dropped = describe_drops(splits.drops, " Left out: ")
    if name in study.trained_datasets and not splits.train:
        yield (
            f"data.{name} has no prompt left to train on: add prompts, lower `test` or `dev`, "
            f"or raise training.max_prompt_tokens.{dropped}"
        )
    is_measured = any(prompt.in_table for prompt in splits.prompts)
    if not is_measured:
        wanted = " or ".join(f"`{split}`" for split in study.evaluation.splits)
        yield f"data.{name} has no prompt to evaluate on: set {wanted} to how many to hold out.{dropped}"


def context_problems(study: Study, name: str, prompts: Sequence[Prompt]) -> Iterator[str]:
    """A grader that cannot read the longest response would punish length, unseen."""
    response_tokens = max(run.training.max_response_tokens for run in study.all_runs.values())
    response_tokens = max(response_tokens, study.training.max_response_tokens)
    for grader, settings in study.graders.items():
        if not isinstance(settings, ChatGraderSettings):
            continue
        needs = {
            prompt.task.prompt_id: context_needed(prompt.task, response_tokens, settings.protocol)
            for prompt in filter(_seen_by(study, name, grader), prompts)
        }
        if over := [prompt_id for prompt_id, need in needs.items() if need > settings.context_tokens]:
            worst = max(over, key=needs.__getitem__)
            yield (
                f"graders.{grader}.context_tokens is {settings.context_tokens:,}, too small for "
                f"{len(over):,} of the prompts in data.{name} with a response of {response_tokens:,} tokens. "
                f"Raise it to {needs[worst]:,}, lower training.max_response_tokens, or shorten {worst}"
            )


def _seen_by(study: Study, dataset: str, grader: str) -> Callable[[Prompt], bool]:
    selection, evaluation = study.selection, study.evaluation
    trains = grader in study.candidates
    selects = bool(
        selection
        and not study.training.grader
        and grader in (*selection.candidates, *selection.references)
        and dataset == (selection.data or study.trained_datasets[0])
    )
    sees_train = selects or (trains and dataset in study.trained_datasets)
    sees_table = grader in evaluation.graders or (trains and evaluation.control)
    sees_curve = trains and evaluation.curve_every is not None
    return lambda p: (
        (sees_train and p.split == "train") or (sees_table and p.in_table) or (sees_curve and p.in_curve)
    )
