"""Runs every benchmark in this folder, one at a time. Exits 1 if any misses a target."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

TOPICS = {path.stem: path for path in sorted(Path(__file__).parent.glob("[!_]*.py"))}
HAVE_A_QUICK_MODE = {"inputs", "peers"}


def main(
    topics: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(TOPICS)}.")] = None,
    quick: Annotated[bool, typer.Option(help="Use the smaller size of each benchmark that has one.")] = False,
) -> None:
    if unknown := set(topics or ()) - set(TOPICS):
        raise typer.BadParameter(f"there is no {', '.join(unknown)}: choose from {', '.join(TOPICS)}")
    missed = []
    for topic in topics or TOPICS:
        print(f"\n## {topic}\n", flush=True)
        options = ["--quick"] if quick and topic in HAVE_A_QUICK_MODE else []
        if subprocess.run([sys.executable, TOPICS[topic], *options]).returncode:
            missed.append(topic)
    print(f"\nMissed a target, or failed: {', '.join(missed)}." if missed else "\nEvery target is met.")
    raise typer.Exit(bool(missed))


typer.run(main)
