"""The `forkrl` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from forkrl.errors import ForkrlError

app = typer.Typer(
    help="Train and study language models on rubric rewards that count precision as well as recall.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Help drawn by rich takes twice as long to appear.
    rich_markup_mode=None,
)
stage = typer.Typer(help="Run one stage of a study by hand, as the workflow does.", no_args_is_help=True)
app.add_typer(stage, name="stage")


def main() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    try:
        app()
    except (ForkrlError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        from forkrl.extras import missing_extra

        if (advice := missing_extra(error.name)) is None:
            raise
        sys.exit(f"error: {advice}")
