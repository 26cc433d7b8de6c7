"""Train, dev and test, with no prompt on two sides."""

import random
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from forkrl.datasets.layouts import prompt_key
from forkrl.datasets.settings import DatasetSettings
from forkrl.datasets.sources import Candidates, Loader, TokenCounter
from forkrl.errors import InputError
from forkrl.store.rows import Prompt

TABLE_SEED = "20260712:grader"
CURVE_SEED = "20260712:trajectory"


@dataclass(frozen=True)
class Splits:
    train: list[Prompt]
    dev: list[Prompt]
    test: list[Prompt]
    drops: Counter[str] = field(default_factory=Counter)

    @property
    def prompts(self) -> list[Prompt]:
        return [*self.train, *self.dev, *self.test]


def split_dataset(
    name: str,
    settings: DatasetSettings,
    count_tokens: TokenCounter,
    max_prompt_tokens: int,
    trained_elsewhere: Iterable[Prompt] = (),
) -> Splits:
    """`trained_elsewhere` are kept out of dev and test. They have no effect on train."""
    loader = Loader(name, settings, count_tokens)
    candidates = loader.load()
    if not candidates.prompts:
        raise InputError(f"data.{name} has no usable prompt{describe_drops(loader.drops, ': ')}")
    train, dev, test = _divide(name, settings, candidates)

    def without(prompts: list[Prompt], others: Iterable[Prompt], reason: str) -> list[Prompt]:
        keys = {prompt_key(other.task.messages) for other in others}
        return loader.keep(prompts, lambda p: not keys or prompt_key(p.task.messages) not in keys, reason)

    def at_most(prompts: list[Prompt], size: int | None) -> list[Prompt]:
        loader.drops["beyond the split's size"] += len(prompts) - len(prompts[:size])
        return prompts[:size]

    # The paper takes its training prompts before the trainer drops the long ones.
    train = at_most(train, 0 if settings.evaluation_only else None if settings.train else candidates.train)
    train = without(without(train, test, "also in test"), dev, "also in dev")
    train = at_most(loader.within(train, max_prompt_tokens), settings.train)
    dev = at_most(without(dev, test, "also in test"), settings.dev or None)
    test = at_most(test, settings.test)
    elsewhere = list(trained_elsewhere)
    dev, test = (without(part, elsewhere, "trained on in another data set") for part in (dev, test))
    return Splits(_marked(train, "train"), _marked(dev, "dev"), _marked(test, "test"), +loader.drops)


def _divide(
    name: str, settings: DatasetSettings, candidates: Candidates
) -> tuple[list[Prompt], list[Prompt], list[Prompt]]:
    dev, test = ([p for p in candidates.prompts if p.split == split] for split in ("dev", "test"))
    free = [prompt for prompt in candidates.prompts if prompt.split in (None, "train")]
    n_dev = 0 if dev else settings.dev
    if test:
        n_test = 0
    elif settings.test is not None:
        n_test = settings.test
    elif settings.evaluation_only:
        n_test = max(0, len(free) - n_dev)
    else:
        n_test = max(1, len(free) // 10) if candidates.test is None else candidates.test
    if n_test + n_dev > len(free):
        raise InputError(
            f"data.{name} has {len(free):,} usable prompts, too few for {n_test:,} test and {n_dev:,} dev "
            "prompts: lower `test` or `dev`"
        )
    end = len(free) - n_dev
    return free[n_test:end], dev or free[end:], test or free[:n_test]


def _marked(prompts: list[Prompt], split: str) -> list[Prompt]:
    return [replace(prompt, split=split) for prompt in prompts]


def with_pools(prompts: list[Prompt], settings: DatasetSettings, n_table: int, n_curve: int) -> list[Prompt]:
    """Mark the prompts of one held-out split that the tables and the curves are measured on."""
    ids = [prompt.task.prompt_id for prompt in prompts]

    def pool(size: int, seed: str) -> Collection[str]:
        if settings.source in ("healthbench", "researchqa"):
            return set(ids[:size])
        return set(random.Random(seed).sample(sorted(ids), min(size, len(ids))))

    table, curve = pool(n_table, TABLE_SEED), pool(n_curve, CURVE_SEED)
    return [
        replace(p, in_table=p.task.prompt_id in table, in_curve=p.task.prompt_id in curve) for p in prompts
    ]


def describe_drops(drops: Counter[str], lead: str) -> str:
    return lead + ", ".join(f"{count:,} {reason}" for reason, count in drops.most_common()) if drops else ""
