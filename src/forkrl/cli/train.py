from forkrl.cli import stage
from forkrl.cli.options import ConfigFile, RunName


@stage.command()
def train(config: ConfigFile, run: RunName) -> None:
    """Train one run, going on from its last whole checkpoint."""
    from forkrl.config.load import load_study
    from forkrl.stages import train

    train.train(load_study(config), run)
