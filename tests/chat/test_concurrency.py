import asyncio
import gc
from functools import partial

import pytest

from forkrl.concurrency import gather, map_with_progress, staggered


def test_early_work_moves_on_before_late_work_starts():
    events = []

    async def work(index):
        events.append(("start", index))
        await asyncio.sleep(0)
        events.append(("end", index))
        return index

    assert asyncio.run(staggered(partial(work, index) for index in range(5))) == [0, 1, 2, 3, 4]
    assert events.index(("end", 0)) < events.index(("start", 4))


def test_the_first_error_cancels_the_rest():
    async def fail():
        raise KeyError

    async def run():
        waiting = asyncio.ensure_future(asyncio.Event().wait())
        with pytest.raises(KeyError):
            await gather(waiting, fail())
        return waiting.cancelled()

    assert asyncio.run(run())


def test_overlapping_batches_keep_their_order_and_leave_the_collector_as_it_was():
    async def double(number):
        await asyncio.sleep(0.002 * (3 - number))
        return 2 * number

    async def run():
        return await gather(
            staggered([partial(double, 2)]), map_with_progress(double, [0, 1, 2], "Doubling", 2)
        )

    before = gc.get_threshold()
    assert asyncio.run(run()) == [[4], [0, 2, 4]]
    assert gc.get_threshold() == before
