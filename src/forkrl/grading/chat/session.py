"""All that is bound to one event loop: connections, queues and the requests in flight."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import SecretStr

from forkrl.grading.chat.traffic import Traffic
from forkrl.grading.settings import ChatGraderSettings


@dataclass
class _Flight:
    task: asyncio.Task[Any]
    waiters: int = 0


class Session:
    def __init__(self, urls: Sequence[str], key: SecretStr | None, settings: ChatGraderSettings) -> None:
        from forkrl.grading.chat.transport import Transport

        self.transports = [Transport(url, key, settings.timeout) for url in urls]
        self.traffic = Traffic(len(urls), settings.concurrency)
        self._flights: dict[str, _Flight] = {}

    async def once(self, key: str, request: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Identical requests share one flight, which is cancelled when nobody waits for it."""
        if key not in self._flights:
            self._flights[key] = _Flight(asyncio.create_task(request()))
        flight = self._flights[key]
        flight.waiters += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.waiters -= 1
            if not flight.waiters:
                del self._flights[key]
                flight.task.cancel()
                await asyncio.gather(flight.task, return_exceptions=True)

    async def close(self) -> None:
        for transport in self.transports:
            await transport.close()
