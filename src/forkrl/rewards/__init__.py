"""Rewards by name: the built-in ones, and a user's own as `my_file.py:Name`."""

import hashlib
import inspect
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from forkrl.errors import InputError
from forkrl.grading.base import Grader
from forkrl.rewards.base import Group, Reward, RewardSettings, Score

__all__ = [
    "BUILT_IN", "Group", "Reward", "RewardSettings", "Score", "build_reward", "reward_class", "reward_source",
]  # fmt: skip

BUILT_IN = {
    "standard": "recall:Standard",
    "universal": "recall:Universal",
    "reweighted": "recall:Reweighted",
    "online_rubrics": "recall:OnlineRubrics",
    "holistic": "holistic:Holistic",
    "generic_criteria": "precision:GenericCriteria",
    "offline_criteria": "precision:OfflineCriteria",
    "online_criteria": "precision:OnlineCriteria",
    "fork": "precision:Fork",
    "length_penalty": "recall:LengthPenalty",
}


def build_reward(settings: RewardSettings, grader: Grader) -> Reward:
    return reward_class(settings.reward)(grader, settings)


def reward_source(name: str) -> Path | None:
    """The file that defines a user's reward, or None for a built-in one."""
    if name in BUILT_IN:
        return None
    file, _, class_name = name.rpartition(":")
    if not file.endswith(".py") or not class_name.isidentifier():
        raise InputError(
            f"there is no reward {name!r}: use one of {', '.join(BUILT_IN)}, or your own as my_file.py:Name"
        )
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"reward {name!r}: there is no file {path.absolute()}")
    return path


def reward_class(name: str) -> type[Reward]:
    path = reward_source(name)
    module_name, _, class_name = BUILT_IN.get(name, name).rpartition(":")
    module = _load(path.resolve(), path.read_bytes()) if path else import_module(f"{__name__}.{module_name}")
    found = getattr(module, class_name, None)
    if found is None:
        own = [key for key, value in vars(module).items() if _is_defined_reward(value, module)]
        raise InputError(f"{path} has no {class_name}; the rewards it defines: {', '.join(own) or 'none'}")
    if not (isinstance(found, type) and issubclass(found, Reward)):
        raise InputError(f"reward {name!r} must be a subclass of forkrl.Reward")
    if inspect.isabstract(found) or not inspect.iscoroutinefunction(found.score):
        raise InputError(f"reward {name!r} must define `async def score(self, group, response)`")
    if not inspect.iscoroutinefunction(found.prepare):
        raise InputError(f"reward {name!r} must define `prepare` with `async def`")
    return found


def _is_defined_reward(value: object, module: ModuleType) -> bool:
    return isinstance(value, type) and issubclass(value, Reward) and value.__module__ == module.__name__


@cache
def _load(path: Path, source: bytes) -> ModuleType:
    """Keyed by the source, so that an edited file is read again."""
    module = ModuleType(f"forkrl_reward_{hashlib.sha1(bytes(path) + source).hexdigest()[:12]}")
    module.__file__ = str(path)
    # Dataclasses and pickle look a class's module up by name.
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[module.__name__]
        raise InputError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    return module
