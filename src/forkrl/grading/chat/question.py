"""One request's worth of asking, with its parts in order from most shared to least."""

from collections.abc import Mapping
from dataclasses import dataclass

from forkrl.grading.chat.shapes import Shape


@dataclass(frozen=True, slots=True)
class Form:
    """A kind of question."""

    name: str
    prompts: tuple[str, ...]
    """The prompt files that say how to judge, which a user may replace."""
    layout: str
    """How to lay the answer out. It goes with the shape, so it is not in a file."""


@dataclass(frozen=True, slots=True)
class Question:
    form: Form
    shape: Shape
    conversation: str
    """Questions about one conversation form a group, and go to one replica."""
    shared: str
    """The same for each response of the group."""
    own: str
    follow_up: tuple[str, str] | None = None
    """The answer that was given, and the next turn."""

    def messages(self, prompts: Mapping[str, str]) -> list[dict[str, str]]:
        system = "\n\n".join([*(prompts[name] for name in self.form.prompts), self.form.layout])
        turns = [("system", system), ("user", self.conversation + self.shared + self.own)]
        turns += zip(("assistant", "user"), self.follow_up or (), strict=False)
        return [{"role": role, "content": content} for role, content in turns]
