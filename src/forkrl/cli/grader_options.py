"""The flags that describe a chat grader, for each command that takes one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from forkrl.errors import InputError

if TYPE_CHECKING:
    from forkrl.grading.base import Grader
    from forkrl.grading.settings import GraderSettings


def _flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Grader")


@dataclass(frozen=True)
class GraderOptions:
    model: Annotated[str, _flag("The grader model's name at the endpoint.")]
    base_url: Annotated[
        list[str] | None,
        _flag("An OpenAI-compatible endpoint, such as http://localhost:8000/v1. Repeat for replicas."),
    ] = None
    protocol: Annotated[
        Literal["paper", "fast"], _flag("paper: four requests a response, with reasons. fast: two, without.")
    ] = "paper"
    api_key_env: Annotated[
        str | None, _flag("The variable that holds the key. OPENAI_API_KEY is read unasked only for OpenAI.")
    ] = None
    context_tokens: Annotated[int | None, _flag("The model's context length. By default, 16384.")] = None
    temperature: Annotated[str, _flag("A number, or none for a model that refuses the option.")] = "0"
    reasoning_effort: Annotated[str | None, _flag("Sent as it is, for a reasoning model.")] = None
    extra_body: Annotated[str | None, _flag("Further fields for each request, as a JSON object.")] = None
    prompts: Annotated[Path | None, _flag("A folder of prompt files that replace the built-in ones.")] = None
    concurrency: Annotated[int | None, _flag("The most requests in flight to a replica. By default, 64.")] = (
        None
    )
    timeout: Annotated[float | None, _flag("Seconds to wait for one reply. By default, 300.")] = None
    retries: Annotated[int | None, _flag("Further tries after an outage. By default, 5.")] = None
    input_price: Annotated[float | None, _flag("The price of a million prompt tokens.")] = None
    output_price: Annotated[float | None, _flag("The price of a million output tokens.")] = None
    cached_price: Annotated[float | None, _flag("The price of a million cached prompt tokens.")] = None
    spending_cap: Annotated[float | None, _flag("Stop once this much is spent on --out, over all runs.")] = (
        None
    )
    nli: Annotated[
        bool,
        _flag(
            "Run --model in process as an entailment model. For short, single-fact criteria only.", "--nli"
        ),
    ] = False

    def settings(self) -> GraderSettings:
        import json

        from pydantic import ValidationError

        from forkrl.grading.settings import ChatGraderSettings, NliGraderSettings

        if self.nli:
            if self != GraderOptions(self.model, nli=True):
                raise InputError("--nli runs the model in process, so --model is its only grader flag")
            return NliGraderSettings(kind="nli", model=self.model)
        if not self.base_url:
            raise InputError("give the grader's endpoint, such as --base-url http://localhost:8000/v1")
        prices = {"input": self.input_price, "output": self.output_price, "cached": self.cached_price}
        priced = self.spending_cap is not None or any(price is not None for price in prices.values())
        if priced and None in (self.input_price, self.output_price):
            raise InputError("a cost or a spending cap needs both --input-price and --output-price")
        if self.spending_cap is not None and not self.spending_cap > 0:
            raise InputError("--spending-cap must be above 0")
        try:
            extra_body = json.loads(self.extra_body or "{}")
        except ValueError as error:
            raise InputError(f"--extra-body is not valid JSON ({error})") from None
        given = {name: value for name, value in vars(self).items() if name in ChatGraderSettings.model_fields}
        values = {name: value for name, value in given.items() if value is not None} | {
            "base_url": self.base_url[0] if len(self.base_url) == 1 else self.base_url,
            "temperature": None if self.temperature.lower() == "none" else self.temperature,
            "extra_body": extra_body,
            "price": prices if priced else None,
        }
        try:
            return ChatGraderSettings.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            parts = first["loc"][::-1] if first["loc"][:1] == ("price",) else first["loc"][:1]
            flag = "-".join(map(str, parts)).replace("_", "-")
            raise InputError(f"--{flag}: {first['msg'].removeprefix('Value error, ')}") from None

    def described(self) -> dict[str, Any]:
        """All that decides the grader's answers, for a record of how a result was made."""
        settings = self.settings()
        described = settings.model_dump(mode="json", exclude=settings.operational)
        if settings.kind == "nli":
            return described

        from forkrl.grading.chat import prompts_in_use

        return {**described, "prompts": prompts_in_use(settings)}

    def build(self, out: Path, *, cache: bool = True) -> Grader:
        """The grader, named after its model. Its cache and its record of spending are kept in `out`."""
        settings = self.settings()
        if settings.kind == "nli":
            from forkrl.grading.nli import NliGrader

            return NliGrader.from_settings(self.model, settings)

        from forkrl.grading.chat import ChatGrader
        from forkrl.grading.spending import SpendingCap
        from forkrl.store.layout import Layout

        layout = Layout(out)
        cap = None if self.spending_cap is None else SpendingCap(layout.spending, self.spending_cap)
        return ChatGrader.from_settings(self.model, settings, cache=layout.cache if cache else None, cap=cap)


def with_grader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `grader: GraderOptions` with one flag for each of its fields."""
    flags = inspect.signature(GraderOptions).parameters
    own = [value for name, value in inspect.signature(command).parameters.items() if name != "grader"]
    parameters = [value.replace(kind=inspect.Parameter.KEYWORD_ONLY) for value in (*own, *flags.values())]

    @wraps(command)
    def run(**values: Any) -> None:
        options = GraderOptions(**{name: values.pop(name) for name in flags})
        command(grader=options, **values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
