"""The rewards that an audit compares."""

from collections.abc import Iterable, Mapping

from pydantic import ValidationError

from forkrl.errors import InputError
from forkrl.fingerprints import file_fingerprint
from forkrl.rewards import RewardSettings, reward_class, reward_source

DEFAULT_REWARDS = ("standard", "fork,units=paper", "fork")


def parse_rewards(specs: Iterable[str]) -> dict[str, RewardSettings]:
    """Each is a reward's name, then any settings, as in `fork,beta=1.25,units=lines`."""
    return {spec: _parse(spec) for spec in specs}


def stands_alone(settings: RewardSettings) -> bool:
    """Whether it scores a response with nothing prepared beforehand, and without the rest of its group."""
    reward = reward_class(settings.reward)
    return not reward.needs and not reward.reads_group


def reward_files(rewards: Mapping[str, RewardSettings]) -> dict[str, str]:
    """A fingerprint of each user's reward, whose name does not say what it does."""
    paths = {name: reward_source(settings.reward) for name, settings in rewards.items()}
    return {name: file_fingerprint(path) for name, path in paths.items() if path}


def _parse(spec: str) -> RewardSettings:
    name, *pairs = (part.strip() for part in spec.split(","))
    values = {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
    try:
        settings = RewardSettings.model_validate({**values, "reward": name})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"--reward {spec}: {first['loc'][0]}: {first['msg']}. Write it like fork,beta=1.25,units=lines"
        ) from None
    if not stands_alone(settings):
        raise InputError(
            f"{name} cannot be audited: it needs other responses, or what a study prepares for it"
        )
    if not reward_class(name).uses_precision and (unused := values.keys() & {"beta", "aggregation"}):
        raise InputError(f"--reward {spec}: {name} has no precision, so {min(unused)} would change nothing")
    return settings
