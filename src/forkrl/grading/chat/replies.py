"""Reading what an endpoint sends back. It is the answer that was asked for, or a failure with its cause."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from forkrl.grading.chat.shapes import Shape
from forkrl.grading.failures import GradeFailure, GraderError
from forkrl.units import final_answer

Count = Annotated[int, Field(ge=0, lt=2**31)]

_TOO_LONG = re.compile(
    r"context.(length|window|size)|maximum model length|(prompt|input) is too long|string too long",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt", re.IGNORECASE)
_FIXES = {
    401: "check the key, and that api_key_env names its variable",
    402: "check the account's credit",
    403: "check that the key may use this model",
    404: "check the model's name, and that base_url ends in the API's root, usually /v1",
    429: "check the account's credit",
}
_OPTION_FIX = (
    "check temperature (null leaves it out), reasoning_effort and extra_body, "
    "and that the server accepts a response_format of type json_schema"
)


class Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class PromptDetails(BaseModel):
    cached_tokens: Count | None = None


class Tokens(BaseModel):
    prompt_tokens: Count
    completion_tokens: Count
    prompt_tokens_details: PromptDetails | None = None

    @property
    def cached(self) -> int | None:
        return self.prompt_tokens_details.cached_tokens if self.prompt_tokens_details else None


class Reply(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Tokens | None = None


class Throttled(GradeFailure):
    """HTTP 429."""


def read_reply(body: str) -> Reply:
    try:
        return Reply.model_validate_json(body)
    except ValidationError:
        # No response can cause this: it is a proxy's page, or an error sent with status 200.
        raise GradeFailure("outage", f"the reply is not a chat completion: {excerpt(body)}") from None


def read_answer(reply: Reply, shape: Shape) -> tuple[Any, str]:
    """The answer, and the JSON that it was read from."""
    message, finish_reason = reply.choices[0].message, reply.choices[0].finish_reason
    if message.refusal or finish_reason == "content_filter":
        raise GradeFailure(
            "refusal", excerpt(message.refusal or "the provider's content filter stopped the reply")
        )
    if finish_reason == "length":
        raise GradeFailure("cut_reply", "the reply reached its token limit")
    if finish_reason in ("abort", "error"):
        raise GradeFailure("outage", f"the server ended the reply with {finish_reason!r}")
    # Within a string of bounded length, xgrammar lets a raw tab through, which JSON forbids.
    content = _CONTROL.sub(" ", message.content or "").strip()
    if not content and (message.reasoning or message.reasoning_content):
        raise GradeFailure("bad_reply", "the reply is empty, and its text is in the reasoning field")
    try:
        return shape.read(content), content
    except ValidationError:
        # Only now is thinking looked for: a valid answer's reason may well mention its tags.
        # The chat template may have opened the block.
        content = final_answer(content, opened=True) or content
    try:
        return shape.read(content), content
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = ".".join(map(str, problem["loc"])) or "the reply"
        raise GradeFailure("bad_reply", excerpt(f"{place}: {problem['msg']}")) from None


def status_failure(status: int, body: str, endpoint: str) -> GradeFailure | GraderError:
    detail = f"{endpoint} answered HTTP {status}: {excerpt(body)}"
    if status == 429 and "insufficient_quota" not in body:
        return Throttled("outage", detail)
    if status in (408, 409) or status >= 500:
        return GradeFailure("outage", detail)
    if status == 413 or (status in (400, 422) and _TOO_LONG.search(body)):
        return GradeFailure("over_limit", detail)
    if status == 400 and _FILTERED.search(body):
        return GradeFailure("refusal", detail)
    fix = (
        "give the address that it redirects to as base_url"
        if status < 400
        else _FIXES.get(status, _OPTION_FIX)
    )
    return GraderError(f"{detail}. To fix it, {fix}")


def excerpt(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text[:400])
    return " ".join(printable.split())
