"""Pairs of texts from concurrent questions, pooled for one model on a thread of its own."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

from forkrl.grading.failures import GradeFailure

REMEMBERED_PAIRS = 100_000
# Enough to sort into even batches, and few enough that progress shows and a deadline can act.
POOLED_PAIRS = 1024


class Pair(NamedTuple):
    premise: str
    hypothesis: str


class Relation(NamedTuple):
    """The probabilities that the premise entails, and contradicts, the hypothesis."""

    entails: float
    contradicts: float


class PairModel(Protocol):
    def relate(self, pairs: Sequence[Pair]) -> list[Relation | None]: ...


class PairPool:
    def __init__(self, load: Callable[[], PairModel], remember: int = REMEMBERED_PAIRS) -> None:
        self._load = load
        self._remember = remember
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="nli")
        self._waiting: deque[list[Pair]] = deque()
        # Only the worker touches these two.
        self._model: PairModel | None = None
        self._known: OrderedDict[Pair, Relation | None] = OrderedDict()

    async def relate(self, pairs: Sequence[Pair]) -> list[Relation]:
        if not pairs:
            return []
        wanted = list(pairs)
        self._waiting.append(wanted)
        try:
            # Lets the other questions that are ready join the pool.
            await asyncio.sleep(0)
            answers = await asyncio.get_running_loop().run_in_executor(self._worker, self._answer, pairs)
        finally:
            # A cancelled question leaves no work behind.
            wanted.clear()
        relations = [answer for answer in answers if answer is not None]
        if len(relations) < len(pairs):
            text = pairs[answers.index(None)].hypothesis
            raise GradeFailure(
                "over_limit", f"a statement of {len(text):,} characters is too long for an NLI model"
            )
        return relations

    def _answer(self, pairs: Sequence[Pair]) -> list[Relation | None]:
        new = dict.fromkeys(pair for pair in pairs if pair not in self._known)
        while self._waiting and len(new) < POOLED_PAIRS and (new or not self._waiting[0]):
            new.update(dict.fromkeys(p for p in self._waiting.popleft().copy() if p not in self._known))
        if new:
            self._model = self._model or self._load()
            self._known.update(zip(new, self._model.relate(list(new)), strict=True))
        for pair in pairs:
            self._known.move_to_end(pair)
        answers = [self._known[pair] for pair in pairs]
        while len(self._known) > self._remember:
            self._known.popitem(last=False)
        return answers
