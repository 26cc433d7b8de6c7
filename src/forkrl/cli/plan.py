"""`forkrl plan`."""

from typing import Annotated

import typer

from forkrl.cli import app
from forkrl.cli.options import DEFAULT_CONFIG, ConfigFile
from forkrl.errors import InputError


@app.command()
def plan(
    config: ConfigFile = DEFAULT_CONFIG,
    response_tokens: Annotated[
        int | None, typer.Option(min=4, help="A response's mean length. By default, the length cap.")
    ] = None,
    reason_tokens: Annotated[
        int, typer.Option(min=1, help="The length of a grader's one-sentence reason.")
    ] = 25,
    reasoning_tokens: Annotated[
        int, typer.Option(min=0, help="What a grader with a reasoning_effort thinks for each request.")
    ] = 500,
    pilot: Annotated[
        bool,
        typer.Option("--pilot", help="Measure each hosted grader's tokens, with about 30 paid requests."),
    ] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Send no test question to any endpoint.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show a study's jobs, requests, tokens, disk and cost, and check its keys, endpoints and contexts."""
    import json

    from forkrl.config.load import load_study
    from forkrl.planning import text
    from forkrl.planning.load import Assumptions
    from forkrl.planning.plan import make_plan

    if pilot and offline:
        raise InputError("--pilot asks the graders, and --offline asks none: give one of them")
    assumptions = Assumptions(response_tokens, reason_tokens, reasoning_tokens)
    made = make_plan(load_study(config), assumptions, offline=offline, pilot=pilot)
    typer.echo(json.dumps(text.as_json(made), indent=2) if as_json else text.as_text(made, assumptions))
    if not all(check.passed for check in made.checks):
        raise typer.Exit(1)
