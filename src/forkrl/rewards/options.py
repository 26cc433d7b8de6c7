"""A reward from keyword arguments, as a script or a trainer's config gives them."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from forkrl.errors import InputError
from forkrl.grading.base import Grader
from forkrl.rewards import Reward, RewardSettings, reward_class
from forkrl.settings import Settings


def make_reward(reward: str | type[Reward], grader: Grader, options: Mapping[str, Any]) -> Reward:
    check_grader(grader)
    if isinstance(reward, str):
        chosen, name = reward_class(reward), reward
    elif isinstance(reward, type) and issubclass(reward, Reward):
        chosen, name = reward, reward.__name__
    else:
        raise InputError(f"the reward must be a name or a subclass of forkrl.Reward, not {reward!r}")
    settings = checked(RewardSettings, {**options, "reward": name})
    if not chosen.uses_precision and (settings.beta != 1 or settings.aggregation != "f_beta"):
        raise InputError(f"`{name}` has no precision, so `beta` and `aggregation` would do nothing")
    if settings.aggregation == "mean" and settings.beta != 1:
        raise InputError("`beta` does nothing when `aggregation` is mean; remove one of them")
    return chosen(grader, settings)


def check_grader(grader: object) -> None:
    if not isinstance(grader, Grader):
        raise InputError(f"expected a grader, such as forkrl.ChatGrader(...), not {type(grader).__name__}")


def checked[S: Settings](settings: type[S], values: Mapping[str, Any]) -> S:
    try:
        return settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(f"there is no option `{name}`; use {', '.join(settings.model_fields)}") from None
        raise InputError(f"`{name}`: {first['msg']}") from None
