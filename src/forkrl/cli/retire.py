from pathlib import Path
from typing import Annotated

import typer

from forkrl.cli import app
from forkrl.errors import InputError


@app.command()
def retire(
    run: Annotated[str, typer.Argument(help="The run's name.")],
    config: Annotated[
        Path | None,
        typer.Argument(help="The study's config. Needed unless one study in results/ has the run."),
    ] = None,
) -> None:
    """Move a run to the study's `retired` folder, so that it is trained again. Nothing is deleted."""
    from forkrl.config.load import load_study
    from forkrl.store.layout import Layout
    from forkrl.training.retire import has_run, retire

    if config:
        layout = load_study(config).layout
    else:
        found = [Layout(root) for root in sorted(Path("results").glob("*/")) if has_run(Layout(root), run)]
        if len(found) != 1:
            where = " and ".join(str(layout.root) for layout in found) or "no study in results/"
            raise InputError(f"run {run!r} is in {where}: give the study's config after the run's name")
        layout = found[0]
    print(f"Moved {layout.run(run)} to {retire(layout, run)}. Move it back to undo this.")
