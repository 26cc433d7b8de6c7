"""Grading from code that is not async, also where an event loop is already running."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from forkrl.grading.base import Grader

CLOSING_SECONDS = 5
OPEN_GRADERS = 8


class _BackgroundLoop:
    """One loop for all calls, so that threads can share a grader and its connections are reused."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        # Calls in flight for each open grader, oldest first. Held, since one dropped unclosed leaks sockets.
        self.graders: dict[Grader, int] = {}
        self.pid = os.getpid()
        self.thread = threading.Thread(target=self.loop.run_forever, name="forkrl-grading", daemon=True)
        self.thread.start()
        atexit.register(self.close)

    async def run[T](self, work: Coroutine[Any, Any, T], grader: Grader) -> T:
        self.graders[grader] = self.graders.pop(grader, 0) + 1
        try:
            return await work
        finally:
            self.graders[grader] -= 1
            idle = [other for other, calls in self.graders.items() if not calls]
            if len(idle) > OPEN_GRADERS:
                del self.graders[idle[0]]
                await idle[0].close()

    def close(self) -> None:
        for grader in list(self.graders) if self.pid == os.getpid() else ():
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(grader.close(), self.loop).result(CLOSING_SECONDS)


# A forked process inherits the loop but not its thread, so each process has its own.
_loops: dict[int, _BackgroundLoop] = {}
_starting = threading.Lock()


def submit[T](work: Coroutine[Any, Any, T], grader: Grader) -> Future[T]:
    """Start `work` on the background loop. `grader` is closed once long unused, or at exit."""
    with _starting:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = _BackgroundLoop()
        background = _loops[os.getpid()]
    if threading.current_thread() is background.thread:
        work.close()
        raise RuntimeError("a blocking forkrl call inside a reward would wait for ever: await its async form")
    return asyncio.run_coroutine_threadsafe(background.run(work, grader), background.loop)


def run_blocking[T](work: Coroutine[Any, Any, T], grader: Grader) -> T:
    future = submit(work, grader)
    try:
        return future.result()
    finally:
        # After Ctrl-C, nothing is left to spend.
        future.cancel()
