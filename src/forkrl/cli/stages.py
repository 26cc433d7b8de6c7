"""The stages around training: downloads, grader selection, rollout and evaluation."""

from typing import TYPE_CHECKING, Annotated

import typer

from forkrl.cli import stage
from forkrl.cli.options import ConfigFile, DatasetName, RunName

if TYPE_CHECKING:
    from forkrl.config.study import Study

GraderName = Annotated[str, typer.Option("--grader", help="The grader's name in the config.")]


def _study(config: ConfigFile, *, dataset: str | None = None, grader: str | None = None) -> Study:
    from forkrl.config.load import load_study

    study = load_study(config)
    for name, known in ((dataset, study.data), (grader, study.graders)):
        if name is not None and name not in known:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(known)}")
    return study


@stage.command()
def fetch(
    config: ConfigFile,
    model: Annotated[str, typer.Option(help="The model's Hub name.")],
    revision: Annotated[str, typer.Option(help="Its Hub revision.")] = "",
) -> None:
    """Download a model, and pin it to its commit."""
    from forkrl.models import local_model

    print(local_model(_study(config), model, revision or None))


@stage.command()
def sample(config: ConfigFile) -> None:
    """Sample the responses that graders are compared on."""
    from forkrl.stages import selection

    selection.sample(_study(config))


@stage.command()
def judge(config: ConfigFile, grader: GraderName) -> None:
    """Have one candidate or reference judge the sampled responses."""
    import asyncio

    from forkrl.stages import selection

    asyncio.run(selection.judge(_study(config, grader=grader), grader))


@stage.command()
def select(config: ConfigFile) -> None:
    """Pick the candidate that agrees best with the references."""
    from forkrl.stages import selection

    selection.select(_study(config))


@stage.command()
def rollout(config: ConfigFile, run: RunName, dataset: DatasetName) -> None:
    """Answer the held-out prompts at each evaluated step of a run."""
    from forkrl.stages import rollout

    rollout.rollout(_study(config, dataset=dataset), run, dataset)


@stage.command()
def evaluate(config: ConfigFile, run: RunName, dataset: DatasetName, grader: GraderName) -> None:
    """Measure a run's answers with one grader."""
    import asyncio

    from forkrl.stages import evaluate

    asyncio.run(evaluate.evaluate(_study(config, dataset=dataset, grader=grader), run, dataset, grader))


@stage.command()
def control(config: ConfigFile, run: RunName, dataset: DatasetName) -> None:
    """Measure a run's answers and checkpoints with the training grader."""
    import asyncio

    from forkrl.stages import evaluate

    asyncio.run(evaluate.control(_study(config, dataset=dataset), run, dataset))


@stage.command()
def removal(config: ConfigFile, dataset: DatasetName) -> None:
    """Regrade the standard run's answers as their units are removed."""
    import asyncio

    from forkrl.stages import removal

    asyncio.run(removal.removal(_study(config, dataset=dataset), dataset))
