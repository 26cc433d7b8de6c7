"""Plain descriptions of graders, apart from the heavy objects built from them."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args
from urllib.parse import urlsplit

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    field_validator,
)

from forkrl.grading.base import Ability
from forkrl.settings import Settings

Protocol = Literal["paper", "fast"]

_OWN_FIELDS = ("model", "messages", "response_format", "max_tokens", "max_completion_tokens", "stream", "n")


class Price(Settings):
    """What a million tokens cost, in any one currency."""

    input: NonNegativeFloat
    """Prompt tokens."""
    output: NonNegativeFloat
    """Output tokens, reasoning included."""
    cached: NonNegativeFloat | None = None
    """Prompt tokens that hit the provider's cache. By default, the same as `input`."""

    def of(self, input_tokens: float, cached_tokens: float, output_tokens: float) -> float:
        """`input_tokens` includes the cached ones."""
        cached_tokens = min(cached_tokens, input_tokens)
        cached = self.input if self.cached is None else self.cached
        prompt = (input_tokens - cached_tokens) * self.input + cached_tokens * cached
        return (prompt + output_tokens * self.output) / 1e6


class ChatGraderSettings(Settings):
    """A chat model behind an OpenAI-compatible endpoint."""

    abilities: ClassVar[frozenset[Ability]] = frozenset(get_args(Ability))
    # These change how fast an answer comes or what it costs, never what it says.
    operational: ClassVar[set[str]] = {
        "base_url", "api_key_env", "concurrency", "timeout", "retries", "price", "gpus"
    }  # fmt: skip

    kind: Literal["chat"] = "chat"
    """The kind of grader."""
    model: str
    """The model's name at the endpoint, or the Hub name or folder that vLLM serves."""
    base_url: str | list[str] | None = None
    """The endpoint, or several replicas of it. Left out, the pipeline serves `model` with vLLM."""
    api_key_env: str | None = None
    """The environment variable that holds the key. `OPENAI_API_KEY` is read unasked only for OpenAI."""
    protocol: Protocol = "paper"
    """`paper` makes four requests a response, with reasons; `fast` makes two, with labels only."""
    context_tokens: PositiveInt = 16384
    """The model's context length."""
    temperature: NonNegativeFloat | None = 0.0
    """Set it to null for a reasoning model that refuses the option."""
    reasoning_effort: str | None = None
    """Sent as it is, for a reasoning model."""
    reasoning_tokens: NonNegativeInt | None = None
    """Output tokens for thinking. By default 16,384 with a `reasoning_effort` or no temperature, else 0."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Further fields for each request."""
    prompts: Path | None = None
    """A folder of prompt files that replace the built-in ones of the same name."""
    concurrency: PositiveInt = 64
    """The most requests in flight to one replica."""
    timeout: PositiveFloat = 300
    """Seconds to wait for one reply."""
    retries: int = Field(default=5, ge=0)
    """Further tries of a request that meets an outage."""
    price: Price | None = None
    """Prices for `forkrl plan`, the cost report and the spending cap."""
    revision: str | None = None
    """For a served model: its Hub revision."""
    gpus: PositiveInt = 1
    """For a served model: the GPUs that one replica spans."""
    vllm_args: list[str] = Field(default_factory=list)
    """For a served model: further arguments to `vllm serve`."""

    @field_validator("base_url")
    @classmethod
    def _check_urls(cls, value: str | list[str] | None) -> str | list[str] | None:
        if value == []:
            raise ValueError("give at least one URL")
        for parts in map(urlsplit, [value] if isinstance(value, str) else value or []):
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("give a whole URL, such as http://localhost:8000/v1")
            # The URL is written to manifests and logs.
            if parts.username or parts.password or parts.query:
                raise ValueError("the URL may hold no password or query: give a key with api_key_env")
        return value

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", value):
            raise ValueError(
                "give the name of an environment variable, in capitals, and never the key itself"
            )
        return value

    @field_validator("extra_body")
    @classmethod
    def _check_extra_body(cls, value: dict[str, Any]) -> dict[str, Any]:
        if taken := [name for name in _OWN_FIELDS if name in value]:
            raise ValueError(f"remove {', '.join(taken)}: the grader decides that itself")
        return value

    @property
    def is_served(self) -> bool:
        return self.base_url is None


class NliGraderSettings(Settings):
    """An entailment model, run in process. It suits short, single-fact criteria only."""

    abilities: ClassVar[frozenset[Ability]] = frozenset()
    operational: ClassVar[set[str]] = set()

    kind: Literal["nli"]
    """The kind of grader."""
    model: str
    """A Hub name or folder of a model that labels entailment and contradiction."""
    revision: str | None = None
    """The model's Hub revision."""


def _kind(value: Any) -> Any:
    return value.get("kind", "chat") if isinstance(value, dict) else getattr(value, "kind", "chat")


GraderSettings = Annotated[
    Annotated[ChatGraderSettings, Tag("chat")] | Annotated[NliGraderSettings, Tag("nli")],
    Discriminator(_kind),
]
