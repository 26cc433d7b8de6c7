"""When a request goes, and to which replica."""

import asyncio
import heapq
import itertools
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

# Time for a server to read a prefix. Waiting for the first request's whole answer would leave it idle.
HEAD_START_SECONDS = 1.0
SUCCESSES_A_SLOT = 10
GROUPS_REMEMBERED = 4096


class Limiter:
    """Bounds the requests in flight. Each 429 takes a slot away, and successes win it back."""

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self.limit: float = ceiling
        self.active = 0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def slot(self, rank: int) -> AsyncIterator[None]:
        """The lowest rank goes first."""
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        self._admit()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled():
                self.active -= 1
                self._admit()

    def back_off(self) -> None:
        self.limit = max(1, min(self.limit, self.active) - 1)

    def recover(self) -> None:
        self.limit = min(self.ceiling, self.limit + 1 / SUCCESSES_A_SLOT)

    def _admit(self) -> None:
        while self._waiting and self.active + 1 <= self.limit:
            *_, turn = heapq.heappop(self._waiting)
            if not turn.cancelled():
                self.active += 1
                turn.set_result(None)


@dataclass
class Group:
    rank: int
    """Older groups go first, so a response's next question is asked while the server still has its prefix."""
    warmed: dict[int, asyncio.Event] = field(default_factory=dict)


class Traffic:
    def __init__(self, replicas: int, concurrency: int) -> None:
        self.limiters = [Limiter(concurrency) for _ in range(replicas)]
        self._groups: OrderedDict[int, Group] = OrderedDict()
        self._ranks = itertools.count()

    def group(self, name: Hashable) -> Group:
        key = hash(name)
        if key not in self._groups:
            self._groups[key] = Group(next(self._ranks))
            if len(self._groups) > GROUPS_REMEMBERED:
                self._groups.popitem(last=False)
        return self._groups[key]

    @asynccontextmanager
    async def turn(self, group: Group, prefix: Hashable, replica: int) -> AsyncIterator[None]:
        """A slot on the replica. The first request with a prefix gets a head start on the rest."""
        key = hash(prefix)
        is_first = key not in group.warmed
        if is_first:
            group.warmed[key] = asyncio.Event()
        warmed = group.warmed[key]
        if not is_first:
            await warmed.wait()
        try:
            async with self.limiters[replica].slot(group.rank):
                if is_first:
                    asyncio.get_running_loop().call_later(HEAD_START_SECONDS, warmed.set)
                yield
        finally:
            warmed.set()
