"""`forkrl schema`."""

import sys
from typing import Annotated

import typer

from forkrl.cli import app


@app.command()
def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a reference to read instead.")] = False,
) -> None:
    """Print the config's JSON Schema, for editors."""
    from forkrl.config.reference import reference_markdown, schema_json

    sys.stdout.write(reference_markdown() if markdown else schema_json())
