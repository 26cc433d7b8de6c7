"""An OpenAI-compatible server on loopback, which can be made to misbehave.

`python tests/support/server.py serve MODEL --port N` stands in for `vllm serve`.
"""

import argparse
import asyncio
import json
import socket
import sys
import threading
from pathlib import Path

from aiohttp import web

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from support.answers import Judge, answer

ERRORS = {
    "429": (429, "Rate limit reached"),
    "500": (500, "Internal server error"),
    "503": (503, "The engine is dead"),
    "no_credit": (429, "You exceeded your current quota: insufficient_quota"),
    "too_long": (400, "This model's maximum context length is 4096 tokens. However, your prompt is longer."),
    "filtered": (400, "The prompt was stopped by the content_filter"),
    "bad_option": (400, "Unsupported value: 'temperature' does not support 0.0 with this model."),
}
# Each makes the reply's message from the right answer.
MESSAGES = {
    "garbage": lambda text: {"content": "The response looks good to me."},
    "fenced": lambda text: {"content": f"```\n{text}\n```"},
    "cut": lambda text: {"content": text},
    "blanks": lambda text: {"content": "{" + " " * 200},
    "refusal": lambda text: {"content": None, "refusal": "I cannot help with that."},
    "in_reasoning": lambda text: {"content": None, "reasoning": text},
    "thinks": lambda text: {"content": f"<think>A draft: {{}}</think>\n{text}"},
}
CHARS_A_TOKEN = 4


class FakeServer:
    """`fault` can be changed at any time. It is a fault, or a function from a request's body to one or None.

    A fault is a key of `ERRORS` or `MESSAGES`, "hang", "drop", "html", or a function as in `MESSAGES`.
    `slots` requests are served at once, each in `latency` seconds. The rest wait, or get 429 if `throttle`.
    With a `key` or a `model`, any other is refused.
    """

    def __init__(self, fault=None, *, latency=0, slots=None, throttle=False, key=None, model=None, port=0):
        self.fault, self.latency, self.key, self.model = fault, latency, key, model
        self.slots, self.throttle, self.port = slots, throttle, port
        self.retry_after = "0.01"
        self.judge_class = Judge
        self.keep_requests = True
        self.requests, self.headers = [], []
        self.active = self.most_active = 0
        self._seen = set()

    @property
    def questions(self):
        return [question_of(request) for request in self.requests]

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve(listener)], daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener):
        self._slots = asyncio.Semaphore(self.slots or 2**30)
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._complete)
        for path in ("/health", "/v1/models"):
            app.router.add_get(path, self._list_models)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024).start()
        await self._stop.wait()
        await runner.cleanup()

    async def _list_models(self, http):
        return web.json_response({"object": "list", "data": [{"id": self.model, "object": "model"}]})

    async def _complete(self, http):
        request = await http.json()
        if self.keep_requests:
            self.requests.append(request)
            self.headers.append(dict(http.headers))
        given = http.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return self._error(401, f"Incorrect API key provided: {given}")
        if self.model and request["model"] != self.model:
            return self._error(404, f"The model `{request['model']}` does not exist.")
        if self.throttle and self._slots.locked():
            return self._error(*ERRORS["429"])
        fault = self.fault(request) if callable(self.fault) else self.fault
        if fault in ERRORS:
            return self._error(*ERRORS[fault])
        if fault == "hang":
            await self._stop.wait()
        if fault in ("drop", "hang"):
            http.transport.abort()
            return web.Response()
        if fault == "html":
            return web.Response(text="<html>Please sign in</html>", content_type="text/html")
        async with self._slots:
            self.active += 1
            self.most_active = max(self.most_active, self.active)
            try:
                await asyncio.sleep(self.latency)
            finally:
                self.active -= 1
        return web.json_response(self._completion(request, fault))

    def _completion(self, request, fault):
        text = json.dumps(answer(request, self.judge_class), separators=(",", ":"))
        message = MESSAGES.get(fault, fault)(text) if fault else {"content": text}
        prompt = "".join(turn["content"] for turn in request["messages"])
        prefix = prompt.partition("<response>")[0]
        cached = len(prefix) if hash(prefix) in self._seen else 0
        self._seen.add(hash(prefix))
        finish_reason = "length" if fault in ("cut", "blanks") else "stop"
        return {
            "object": "chat.completion",
            "choices": [
                {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
            ],
            "usage": {
                "prompt_tokens": len(prompt) // CHARS_A_TOKEN,
                "completion_tokens": len(text) // CHARS_A_TOKEN,
                "prompt_tokens_details": {"cached_tokens": cached // CHARS_A_TOKEN},
            },
        }

    def _error(self, status, message):
        headers = {"Retry-After": self.retry_after} if self.retry_after else {}
        return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def question_of(request):
    return request["response_format"]["json_schema"]["name"]


def in_turn(*faults):
    """These faults for the first requests, and none afterwards."""
    waiting = iter(faults)
    return lambda request: next(waiting, None)


def on_text(text, fault):
    """This fault for each request that holds the text."""
    return lambda request: fault if any(text in turn["content"] for turn in request["messages"]) else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("command", choices=["serve"])
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0)
    parser.add_argument("--slots", type=int)
    options, _ = parser.parse_known_args()
    with FakeServer(port=options.port, latency=options.latency, slots=options.slots) as server:
        server.keep_requests = False
        print(server.url, flush=True)
        threading.Event().wait()
