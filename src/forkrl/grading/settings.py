"""Plain descriptions of graders, apart from the heavy objects built from them."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Discriminator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, Tag

from forkrl.grading.base import Ability
from forkrl.settings import Settings

Protocol = Literal["paper", "fast"]


class Price(Settings):
    """What a million tokens cost, in any one currency."""

    input: NonNegativeFloat
    """Prompt tokens."""
    output: NonNegativeFloat
    """Output tokens, reasoning included."""
    cached: NonNegativeFloat | None = None
    """Prompt tokens that hit the provider's cache. By default, the same as `input`."""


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
