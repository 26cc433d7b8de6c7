"""Running questions side by side."""

import asyncio
import gc
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

ALLOCATIONS_A_COLLECTION = 20_000


async def gather(*work: Awaitable[Any]) -> list[Any]:
    """Like `asyncio.gather`, but the first error cancels the rest, so that nothing is left to spend."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def each[R](work: Iterable[Awaitable[R]]) -> list[R]:
    return await gather(*work)


async def staggered[R](starts: Iterable[Callable[[], Awaitable[R]]]) -> list[R]:
    """Like `each`, but the loop turns between starts, so early requests go out while later ones are built."""
    door = asyncio.Lock()

    async def run(start: Callable[[], Awaitable[R]]) -> R:
        async with door:
            await asyncio.sleep(0)
        return await start()

    with _fewer_collections():
        return await each(map(run, starts))


async def map_with_progress[T, R](
    function: Callable[[T], Awaitable[R]], items: Sequence[T], description: str, in_flight: int = 2048
) -> list[R]:
    """Results in the order of `items`. At most `in_flight` are begun at a time, which bounds memory."""
    from forkrl.progress import progress

    results: dict[int, R] = {}
    waiting = iter(enumerate(items))
    with progress(description, len(items)) as advance, _fewer_collections():

        async def work() -> None:
            for index, item in waiting:
                results[index] = await function(item)
                advance(1)

        await each(work() for _ in range(min(in_flight, len(items))))
    return [results[index] for index in range(len(items))]


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """With thousands of questions open, Python's default spends a fifth of the time scanning live objects."""
    before = gc.get_threshold()
    # At 0 the user has turned collection off. Where batches overlap, the first one restores it.
    is_ours = 0 < before[0] < ALLOCATIONS_A_COLLECTION
    if is_ours:
        gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    try:
        yield
    finally:
        if is_ours:
            gc.set_threshold(*before)
