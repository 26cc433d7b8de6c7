"""A proxy that puts every side under the same conditions, and counts what it costs the server."""

import asyncio
import socket
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import ClientSession, ClientTimeout, web

from _grading.full_shape import full_shape

MAX_TOKENS = 4096


@dataclass
class Cost:
    requests: int = 0
    uncached: int = 0
    output: int = 0
    seconds: float = 0
    valid: int = 0
    failed: int = 0
    response_tokens: int = 0
    rounds: list[float] = field(default_factory=list)
    """Seconds a valid response, in each round."""


@asynccontextmanager
async def referee(server: str, n_criteria: int, concurrency: int, cost: Cost) -> AsyncIterator[str]:
    # vLLM shares no cached prefix between salts, so each use of the proxy starts cold.
    conditions = {"cache_salt": uuid.uuid4().hex, "temperature": 0, "max_completion_tokens": MAX_TOKENS}
    slots = asyncio.Semaphore(concurrency)

    async def forward(http: web.Request) -> web.Response:
        request = await http.json() | conditions
        form = request["response_format"]["json_schema"]
        form["schema"] = full_shape(form["name"], form["schema"], n_criteria)
        async with slots, session.post(f"{server}/chat/completions", json=request) as response:
            reply = await response.json()
        cost.requests += 1
        if usage := reply.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0)
            cost.uncached += usage["prompt_tokens"] - cached
            cost.output += usage["completion_tokens"]
            # The grammar for a bounded string lets raw tabs through. No side is to fail by that.
            message = reply["choices"][0]["message"]
            message["content"] = message["content"].translate(dict.fromkeys(range(32), " "))
        return web.json_response(reply, status=response.status)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", forward)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener).start()
    try:
        async with ClientSession(timeout=ClientTimeout()) as session:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        await runner.cleanup()


async def count_tokens(server: str, model: str, text: str) -> int:
    url = f"{server.removesuffix('/v1')}/tokenize"
    async with (
        ClientSession() as session,
        session.post(url, json={"model": model, "prompt": text}) as response,
    ):
        return int((await response.json())["count"])
