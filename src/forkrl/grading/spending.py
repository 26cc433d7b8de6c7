"""A limit on spending that holds across jobs and restarts.

Before a request goes, the most that it can cost is set aside in a ledger, so the limit is never passed.
"""

import asyncio
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from forkrl.atomic import atomic
from forkrl.errors import ForkrlError

POLL_SECONDS = 0.2
GRACE_SECONDS = 30


class SpendingCapReached(ForkrlError):
    pass


class Hold(BaseModel):
    amount: float
    expires: float


class Ledger(BaseModel):
    spent: float = 0.0
    holds: dict[str, Hold] = {}


class SpendingCap:
    def __init__(self, folder: Path, limit: float) -> None:
        self.folder, self.limit = folder, limit
        self._path = folder / "ledger.json"

    @property
    def spent(self) -> float:
        return self._read().spent

    async def hold(self, amount: float, seconds: float) -> str:
        """Set `amount` aside for a request that lasts at most `seconds`."""
        name = uuid.uuid4().hex
        while True:
            with self._open() as ledger:
                if ledger.spent + sum(hold.amount for hold in ledger.holds.values()) + amount <= self.limit:
                    ledger.holds[name] = Hold(amount=amount, expires=time.time() + seconds + GRACE_SECONDS)
                    return name
            # Requests in flight may cost less than is held for them. Stopping now would also waste them.
            if not ledger.holds:
                raise SpendingCapReached(
                    f"the spending cap of {self.limit:g} is reached: {ledger.spent:.4g} is spent, and the "
                    f"next request could cost {amount:.2g}. What was paid for is kept: "
                    "raise the cap and run again"
                )
            await asyncio.sleep(POLL_SECONDS)

    def settle(self, name: str, cost: float) -> None:
        with self._open() as ledger:
            if ledger.holds.pop(name, None):
                ledger.spent += cost

    @contextmanager
    def _open(self) -> Iterator[Ledger]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "ledger.lock"):
            ledger = self._read()
            before = set(ledger.holds)
            # A killed job never settles, and its requests may have been billed.
            for name in [name for name, hold in ledger.holds.items() if hold.expires < time.time()]:
                ledger.spent += ledger.holds.pop(name).amount
            yield ledger
            if set(ledger.holds) != before:
                with atomic(self._path) as partial:
                    partial.write_text(ledger.model_dump_json())

    def _read(self) -> Ledger:
        try:
            return Ledger.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return Ledger()
        except ValidationError:
            raise ForkrlError(
                f'{self._path} is damaged: replace its text with {{"spent": N}}, where N is the sum spent'
            ) from None
