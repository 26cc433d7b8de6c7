"""One HTTP exchange, on the `openai` client. It is imported late, since that takes most of a second."""

import asyncio
import re
from urllib.parse import urlsplit

import openai
from pydantic import SecretStr

from forkrl.grading.chat.keys import is_openai, without_key
from forkrl.grading.chat.replies import Reply, read_reply, status_failure
from forkrl.grading.failures import GradeFailure

CONNECT_SECONDS = 10
LOOPBACK = ("127.0.0.1", "localhost", "::1")
PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization")


class Transport:
    def __init__(self, url: str, key: SecretStr | None, timeout: float) -> None:
        self.url, self._key, self._timeout = url, key, timeout
        # Given a relative path, the client would parse and join the URL anew for each request.
        self._address = f"{url.rstrip('/')}/chat/completions"
        secret = key.get_secret_value() if key else "none"
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=secret,
            default_headers={"Authorization": f"Bearer {secret}"},
            max_retries=0,
            timeout=openai.Timeout(None, connect=min(CONNECT_SECONDS, timeout / 2)),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False,
                # A cluster's HTTP_PROXY cannot reach this machine's own ports.
                trust_env=urlsplit(url).hostname not in LOOPBACK,
                limits=type(openai.DEFAULT_CONNECTION_LIMITS)(max_connections=None, keepalive_expiry=4),
            ),
        )
        # The client adds headers from OPENAI_* variables, which are meant for OpenAI alone.
        ambient = [] if is_openai(url) else self._client.default_headers
        omitted = {name: openai.omit for name in ambient if name.lower() not in PLAIN_HEADERS}
        self._options: openai.RequestOptions = {"headers": omitted}

    async def send(self, body: bytes) -> Reply:
        try:
            async with asyncio.timeout(self._timeout):
                # `chat.completions.create` would walk the whole request and reply in Python.
                text = await self._client.post(
                    self._address, content=body, cast_to=str, options=self._options
                )
        except TimeoutError:
            raise GradeFailure("timeout", f"{self.url} gave no reply in {self._timeout:g} s") from None
        except openai.APIConnectionError as error:
            # The transport reports a dropped connection as a time-out, so that is an outage too.
            cause = without_key(str(error.__cause__ or error), self._key)
            raise GradeFailure("outage", f"cannot reach {self.url}: {cause}") from None
        except openai.APIStatusError as error:
            failure = status_failure(error.status_code, without_key(error.response.text, self._key), self.url)
            wait = error.response.headers.get("retry-after", "")
            if isinstance(failure, GradeFailure) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait):
                failure.retry_after = float(wait)
            raise failure from None
        return read_reply(without_key(text, self._key))

    async def close(self) -> None:
        await self._client.close()
