"""From a question to a validated answer: the cache, the queue, the retries and the bill."""

import asyncio
import random
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forkrl.concurrency import each
from forkrl.grading.chat import probe
from forkrl.grading.chat.body import Body, BodyWriter
from forkrl.grading.chat.cache import AnswerCache
from forkrl.grading.chat.instructions import prompts_in_use
from forkrl.grading.chat.keys import find_key
from forkrl.grading.chat.meter import Meter
from forkrl.grading.chat.question import Question
from forkrl.grading.chat.replies import Throttled, read_answer
from forkrl.grading.chat.session import Session
from forkrl.grading.failures import FailureStatus, GradeFailure, GraderError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.grading.spending import SpendingCap
from forkrl.grading.verdicts import Usage

FURTHER_TRIES: dict[FailureStatus, int] = {
    "bad_reply": 2, "timeout": 2, "cut_reply": 1, "refusal": 0, "over_limit": 0
}  # fmt: skip
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60
PROBE_RETRIES = 3


class Client:
    def __init__(
        self,
        name: str,
        settings: ChatGraderSettings,
        urls: Sequence[str],
        api_key: str | None,
        cache: Path | None,
        cap: SpendingCap | None,
        record: Callable[[Usage], None],
    ) -> None:
        self.name, self.settings, self._urls = name, settings, urls
        self._key = find_key(name, urls, api_key, settings.api_key_env)
        self._writer = BodyWriter(settings, prompts_in_use(settings))
        self._cache = AnswerCache(cache) if cache else None
        self._meter = Meter(name, settings, cap, record)
        self._sessions: dict[asyncio.AbstractEventLoop, tuple[Session, AsyncGenerator[Session]]] = {}
        # Jitter must not draw from, or be fixed by, the generator that a trainer seeds.
        self._jitter = random.Random()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sessions": {}}

    async def ask(self, question: Question) -> Any:
        body = self._writer.write(question)
        if self._cache and (kept := self._cache.get(body.key)):
            with suppress(ValidationError):
                return question.shape.read(kept)
        session = await self._session()
        return await session.once(body.key, lambda: self._fetch(session, question, body))

    async def ask_all(self, questions: Iterable[Question]) -> list[Any]:
        questions = list(questions)
        return [await self.ask(questions[0])] if len(questions) == 1 else await each(map(self.ask, questions))

    async def ask_for_entries(self, questions: Iterable[Question]) -> list[Any]:
        return [entry for answer in await self.ask_all(questions) for entry in answer]

    async def probe(self) -> None:
        session, body = await self._session(), self._writer.write(probe.QUESTION)
        retries = min(self.settings.retries, PROBE_RETRIES)
        try:
            await each(
                self._persist(session, probe.QUESTION, body, [i], retries) for i in range(len(self._urls))
            )
        except GradeFailure as failure:
            raise GraderError(probe.diagnosis(self.name, failure)) from None

    async def close(self) -> None:
        if opened := self._sessions.get(asyncio.get_running_loop()):
            await opened[1].aclose()

    async def _session(self) -> Session:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            lifetime = self._lifetime(loop)
            self._sessions[loop] = await anext(lifetime), lifetime
        return self._sessions[loop][0]

    async def _lifetime(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[Session]:
        """A loop closes its open generators as it ends, so `asyncio.run` leaves no connection behind."""
        session = Session(self._urls, self._key, self.settings)
        try:
            yield session
        finally:
            del self._sessions[loop]
            await session.close()

    async def _fetch(self, session: Session, question: Question, body: Body) -> Any:
        replicas = range(len(self._urls))
        answer, text = await self._persist(session, question, body, replicas, self.settings.retries)
        if self._cache:
            self._cache.put(body.key, text)
        return answer

    async def _persist(
        self, session: Session, question: Question, body: Body, replicas: Sequence[int], retries: int
    ) -> tuple[Any, str]:
        group = session.traffic.group(question.conversation or question.shared)
        failed: Counter[FailureStatus] = Counter()
        while True:
            replica = replicas[(group.rank + failed["outage"] + failed["timeout"]) % len(replicas)]
            room = self._writer.room(question, after_a_cut=failed["cut_reply"] > 0)
            try:
                async with session.traffic.turn(group, (question.form.layout, question.shared), replica):
                    return await self._exchange(session, replica, question, body.with_room(room), room)
            except GradeFailure as failure:
                failed[failure.status] += 1
                if failed[failure.status] > FURTHER_TRIES.get(failure.status, retries):
                    raise
                if failure.status == "outage":
                    wait = failure.retry_after or FIRST_WAIT_SECONDS * 2 ** min(failed["outage"] - 1, 10)
                    await asyncio.sleep(min(wait, LONGEST_WAIT_SECONDS) * self._jitter.uniform(1, 1.5))

    async def _exchange(
        self, session: Session, replica: int, question: Question, body: bytes, room: int
    ) -> tuple[Any, str]:
        limiter = session.traffic.limiters[replica]
        try:
            async with self._meter.request(question.form.name, len(body), room) as bill:
                reply = await session.transports[replica].send(body)
                bill.answered, bill.tokens = True, reply.usage
                limiter.recover()
                return read_answer(reply, question.shape)
        except Throttled:
            limiter.back_off()
            raise
        except GraderError as error:
            raise GraderError(f"grader {self.name!r}: {error}") from None
