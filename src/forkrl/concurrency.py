"""Running questions side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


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


async def each(work: Iterable[Awaitable[R]]) -> list[R]:
    return await gather(*work)


async def staggered(starts: Iterable[Callable[[], Awaitable[R]]]) -> list[R]:
    """Like `each`, but the loop turns between starts, so early requests go out while later ones are built."""
    door = asyncio.Lock()

    async def run(start: Callable[[], Awaitable[R]]) -> R:
        async with door:
            await asyncio.sleep(0)
        return await start()

    return await each(map(run, starts))


async def map_with_progress(
    function: Callable[[T], Awaitable[R]], items: Sequence[T], description: str, in_flight: int = 2048
) -> list[R]:
    """Results in the order of `items`. At most `in_flight` are begun at a time, which bounds memory."""
    from forkrl.progress import progress

    results: dict[int, R] = {}
    waiting = iter(enumerate(items))
    with progress(description, len(items)) as advance:

        async def work() -> None:
            for index, item in waiting:
                results[index] = await function(item)
                advance(1)

        await each(work() for _ in range(min(in_flight, len(items))))
    return [results[index] for index in range(len(items))]
