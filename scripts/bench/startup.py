"""How long forkrl takes to start."""

import statistics
import subprocess
import sys
import time

import typer
from _grading.targets import Target, conclude

COMMANDS = {"`import forkrl`": ["-c", "import forkrl"], "`forkrl --help`": ["-m", "forkrl", "--help"]}


def seconds(arguments: list[str]) -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def main() -> None:
    medians = {name: statistics.median(seconds(words) for _ in range(5)) for name, words in COMMANDS.items()}
    conclude([Target(name, median, 0.5, " s") for name, median in medians.items()])


if __name__ == "__main__":
    typer.run(main)
