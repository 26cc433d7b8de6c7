"""Each source's usable prompts, in the order in which the splits take them."""

import hashlib
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from forkrl.datasets import downloads
from forkrl.datasets.cells import Fields, comparable, first_filled
from forkrl.datasets.layouts import PROMPT, read_messages
from forkrl.datasets.reading import KnownTasks, split_of
from forkrl.datasets.records import Record, located, make_record, read_records, whole_rows
from forkrl.datasets.settings import DatasetSettings
from forkrl.errors import InputError
from forkrl.store.rows import Prompt
from forkrl.task import Message, Task

TokenCounter = Callable[[Sequence[Task]], list[int]]

PAPER_CRITERIA = range(8, 51)
PAPER_PROMPT_TOKENS = 584
PAPER_TRAIN = 12_519
PAPER_POOL = 100
# The id's prefix, and how many prompts are taken for testing and for training before any leak is removed.
RUBRICHUB = {"rubrichub_medical": ("med", 1_391, 12_519), "rubrichub_science": ("sci", 2_201, 19_806)}
RESEARCHQA_DOMAINS = ("Life & Earth Sciences", "Physical & Theoretical Sciences")


@dataclass(frozen=True)
class Candidates:
    """Test prompts are taken from the front, dev prompts from the back, and training prompts between."""

    prompts: list[Prompt]
    test: int | None = None
    train: int | None = None


@dataclass
class Loader:
    name: str
    settings: DatasetSettings
    count_tokens: TokenCounter
    drops: Counter[str] = field(default_factory=Counter)

    def load(self) -> Candidates:
        if self.settings.source == "file":
            return self._own_files()
        return self._rubrichub() if self.settings.source in RUBRICHUB else self._benchmark()

    def keep(self, prompts: Iterable[Prompt], wanted: Callable[[Prompt], bool], reason: str) -> list[Prompt]:
        return [prompt for prompt in prompts if wanted(prompt) or self._drop(reason)]

    def within(self, prompts: list[Prompt], tokens: int) -> list[Prompt]:
        lengths = iter(self.count_tokens([prompt.task for prompt in prompts]))
        return self.keep(prompts, lambda _: next(lengths) <= tokens, f"prompt over {tokens} tokens")

    def _drop(self, reason: str) -> bool:
        self.drops[reason] += 1
        return False

    def _own_files(self) -> Candidates:
        assert self.settings.path
        records = [(record, split_of(record)) for record in read_records(self.settings.path)]
        if any(split for _, split in records):
            for record in (record for record, split in records if split is None):
                raise InputError(f"{record.place}: other rows have a `split`; write train, dev or test here")
        if self.settings.test_path:
            records += [(record, "test") for record in read_records(self.settings.test_path)]
        # Sorted first, so that the order of the file's rows does not decide the splits.
        prompts = sorted(self._prompts(records), key=lambda prompt: prompt.task.prompt_id)
        random.Random(self.settings.seed).shuffle(prompts)
        is_marked = any(split for _, split in records)
        return Candidates(prompts, test=0 if is_marked and not self.settings.evaluation_only else None)

    def _rubrichub(self) -> Candidates:
        prefix, n_test, n_train = RUBRICHUB[self.settings.source]
        records: dict[str, Record] = {}
        for record in self._records(self._rows(self.settings.source, self.settings.path, "path")):
            digest = hashlib.sha1(_text(record.messages).encode(), usedforsecurity=False).hexdigest()[:12]
            if len(record.criteria) not in PAPER_CRITERIA:
                self._drop("not 8 to 50 criteria")
            elif digest in records:
                self._drop("duplicate")
            else:
                records[digest] = replace(record, given_id=f"{prefix}-{digest}")
        prompts = self._prompts((record, None) for record in records.values())
        is_science = self.settings.source == "rubrichub_science"
        prompts = self.within(prompts, PAPER_PROMPT_TOKENS) if is_science else prompts
        random.Random(self.settings.seed).shuffle(prompts)
        leaks = self._researchqa_queries() if is_science else set()

        def clean(part: list[Prompt]) -> list[Prompt]:
            return self.keep(part, lambda p: comparable(_text(p.task.messages)) not in leaks, "in ResearchQA")

        if self.settings.test is not None or self.settings.evaluation_only or len(prompts) < n_test + n_train:
            return Candidates(clean(prompts), train=PAPER_TRAIN)
        end = n_test + n_train
        test, train, spare = clean(prompts[:n_test]), clean(prompts[n_test:end]), clean(prompts[end:])
        if len(train) > PAPER_TRAIN:
            train = _sample_first(train, PAPER_TRAIN, random.Random(self.settings.seed))
        return Candidates([*test, *train, *spare], len(test), min(len(train), PAPER_TRAIN))

    def _benchmark(self) -> Candidates:
        rows = list(self._rows(self.settings.source, self.settings.path, "path"))
        if self.settings.source == "researchqa":
            rows = [
                (place, fields)
                for place, fields in sorted(rows, key=lambda row: str(row[1].get("id")))
                if fields.get("general_domain") in (*RESEARCHQA_DOMAINS, None) or self._drop("another domain")
            ]
        # The paper's pool comes first. The rest are shuffled, so that a larger pool is a fair one too.
        order = _sample_first(list(range(len(rows))), min(PAPER_POOL, len(rows)), random.Random(0))
        rest = order[PAPER_POOL:]
        random.Random(self.settings.seed).shuffle(rest)
        records = self._records(rows[index] for index in (*order[:PAPER_POOL], *rest))
        return Candidates(self._prompts((record, None) for record in records))

    def _rows(self, key: str, stand_in: Path | None, setting: str) -> Iterator[tuple[str, Fields]]:
        if stand_in:
            return whole_rows(stand_in)
        pinned = downloads.PINNED[key]
        return whole_rows(downloads.fetch(pinned, f"data.{self.name}.{setting}"), Path(pinned.name).suffix)

    def _records(self, rows: Iterable[tuple[str, Fields]]) -> Iterator[Record]:
        for place, fields in rows:
            try:
                yield make_record(place, fields)
            except InputError:
                # A user can mend their own file, but not a pinned one.
                if self.settings.path:
                    raise
                self._drop("unreadable row")

    def _researchqa_queries(self) -> set[str]:
        queries = set()
        for place, fields in self._rows("all_researchqa", self.settings.researchqa_path, "researchqa_path"):
            with located(place):
                queries.add(comparable(_text(read_messages(first_filled(fields, PROMPT)))))
        if not queries:
            raise InputError(f"data.{self.name}.researchqa_path has no rows, so it would keep nothing out")
        return queries

    def _prompts(self, records: Iterable[tuple[Record, str | None]]) -> list[Prompt]:
        known = KnownTasks()
        prompts: dict[tuple[str, str | None], Prompt] = {}
        for record, split in records:
            if not any(criterion.weight for criterion in record.criteria):
                self._drop("all points are 0" if record.criteria else "empty rubric")
            elif ((task := known.add(record)).prompt_id, split) in prompts:
                self._drop("duplicate")
            else:
                named = replace(task, prompt_id=f"{self.name}:{task.prompt_id}")
                private = record.private or self.settings.source == "healthbench"
                prompts[task.prompt_id, split] = Prompt(named, self.name, split, private=private)
        return list(prompts.values())


def _text(messages: Sequence[Message]) -> str:
    return "\n".join(message.content for message in messages)


def _sample_first[T](items: list[T], size: int, generator: random.Random) -> list[T]:
    """`generator.sample(items, size)`, followed by the items that it left."""
    chosen = generator.sample(range(len(items)), size)
    return [items[index] for index in (*chosen, *sorted(set(range(len(items))) - set(chosen)))]
