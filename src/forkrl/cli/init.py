"""`forkrl init`."""

from pathlib import Path
from typing import Annotated

import typer

from forkrl.cli import app


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="The folder to write. No file is replaced.")]) -> None:
    """Write a study folder: the workflow, the demo and the paper's config, and the SLURM profile."""
    import shlex
    from importlib.util import find_spec

    from forkrl.extras import install_command
    from forkrl.scaffold import init_study

    written = init_study(folder)
    steps = [] if find_spec("snakemake") and find_spec("trl") else [install_command("pipeline")]
    steps += [shlex.join(["cd", str(folder)]), "forkrl plan", "snakemake --cores 2 all"]
    typer.echo(f"Wrote {len(written)} files to {folder}. The study is config/config.yaml. To run it:")
    typer.echo("\n".join(f"  {step}" for step in steps))
