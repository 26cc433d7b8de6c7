"""The record and the cost of each request."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from forkrl.errors import InputError
from forkrl.grading.chat.replies import Tokens
from forkrl.grading.failures import GradeFailure, GraderError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.grading.spending import SpendingCap
from forkrl.grading.verdicts import Usage


@dataclass
class Bill:
    answered: bool = False
    tokens: Tokens | None = None
    outcome: str = "cancelled"

    @property
    def is_free(self) -> bool:
        """A request that was abandoned may have been billed in full. One that was turned away was not."""
        return not self.answered and self.outcome not in ("timeout", "cancelled")


class Meter:
    def __init__(
        self,
        name: str,
        settings: ChatGraderSettings,
        cap: SpendingCap | None,
        record: Callable[[Usage], None],
    ) -> None:
        if cap and not settings.price and not settings.is_served:
            raise InputError(
                f"the spending cap needs a price for grader {name!r}: "
                "give `price: {input: 0, output: 0}` if it costs nothing"
            )
        self._name, self._settings, self._cap, self._record = name, settings, cap, record

    @asynccontextmanager
    async def request(self, question: str, body_bytes: int, room: int) -> AsyncIterator[Bill]:
        price = self._settings.price
        # A token is at least a byte long, so this is the most that the request can cost.
        most = price.of(body_bytes, 0, room) if price else 0.0
        hold = await self._cap.hold(most, self._settings.timeout) if self._cap and most else None
        bill, started = Bill(), time.monotonic()
        try:
            yield bill
            bill.outcome = "ok"
        except GradeFailure as failure:
            bill.outcome = failure.status
            raise
        except GraderError:
            bill.outcome = "error"
            raise
        finally:
            usage = self._usage(question, bill, time.monotonic() - started)
            self._record(usage)
            if self._cap and hold:
                unknown = 0.0 if bill.is_free else most
                self._cap.settle(hold, unknown if usage.cost is None else usage.cost)

    def _usage(self, question: str, bill: Bill, seconds: float) -> Usage:
        model, price, tokens = self._settings.model, self._settings.price, bill.tokens
        if tokens is None:
            return Usage(self._name, model, question, None, None, None, seconds, bill.outcome)
        prompt, output = tokens.prompt_tokens, tokens.completion_tokens
        cost = price.of(prompt, tokens.cached or 0, output) if price else None
        return Usage(self._name, model, question, prompt, tokens.cached, output, seconds, bill.outcome, cost)
