"""A chat grader that writes each real request, counts it and sends nothing.

The next question depends on the last answer, so it goes on with an answer of typical size. No verdict
of its own is ever stored or shown.
"""

import json
import random
from collections.abc import Callable, Mapping
from typing import Any

from forkrl.grading.chat import ChatGrader, prompts_in_use
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.question import Question
from forkrl.grading.chat.shapes import REASON
from forkrl.grading.settings import ChatGraderSettings
from forkrl.grading.verdicts import Usage
from forkrl.planning.load import BYTES_A_TOKEN, Assumptions, tokens_in

TEMPLATE_TOKENS_A_TURN = 5
THRESHOLD = 0.5
REPEAT_SHARE = 0.1
# How many units supply a criterion. `fast` marks an unmet one, taken to be every other, by naming none.
SUPPLIERS = {"attribution": (1, 2), "coverage": (0, 0, 1, 2)}


class RequestCounter(ChatGrader):
    def __init__(self, name: str, settings: ChatGraderSettings, assumptions: Assumptions) -> None:
        super().__init__(settings.model, "http://127.0.0.1", name=name)
        self.settings = settings
        self._client = _CountingClient(name, settings, assumptions, self._record)


class _CountingClient(Client):
    def __init__(
        self,
        name: str,
        settings: ChatGraderSettings,
        assumptions: Assumptions,
        record: Callable[[Usage], None],
    ) -> None:
        self.name, self.settings = name, settings
        self._assumptions, self._record = assumptions, record
        self._prompts, self._random = prompts_in_use(settings), random.Random(0)

    async def ask(self, question: Question) -> Any:
        shape, kind = question.shape, question.form.name
        answer = json.dumps(self._typical(shape.schema, shape.definitions, kind, ""), separators=(",", ":"))
        turns = question.messages(self._prompts)
        prompt = sum(tokens_in(turn["content"]) + TEMPLATE_TOKENS_A_TURN for turn in turns)
        thinks = self.settings.reasoning_effort not in (None, "none")
        output = tokens_in(answer) + thinks * self._assumptions.reasoning_tokens
        self._record(Usage(self.name, self.settings.model, kind, prompt, None, output, 0, "ok"))
        return shape.read(answer)

    def _typical(self, schema: Mapping[str, Any], definitions: Mapping[str, Any], kind: str, key: str) -> Any:
        def part(inner: Mapping[str, Any], name: str = key) -> Any:
            return self._typical(inner, definitions, kind, name)

        match schema:
            case {"$ref": reference}:
                return part(definitions[reference.rpartition("/")[2]])
            case {"enum": _} if key == "repeat":
                return "yes" if self._random.random() < REPEAT_SHARE else "no"
            case {"enum": options}:
                return options[0] if kind == "spans" else self._random.choice(options)
            case {"properties": properties}:
                return {name: part(inner, name) for name, inner in properties.items()}
            case {"items": item, "minItems": fewest, "maxItems": most}:
                names_units = item.get("type") == "integer" and not fewest
                count = self._random.choice(SUPPLIERS[kind]) if names_units else (fewest + most + 1) // 2
                return [part(item) for _ in range(min(count, most))]
            case {"maxLength": longest}:
                sentences = longest / REASON.schema["maxLength"]
                length = round(self._assumptions.reason_tokens * BYTES_A_TOKEN * sentences)
                return f"{self._random.getrandbits(24):x}".ljust(length, "x")[:longest]
            case {"type": "integer", "minimum": low, "maximum": high}:
                return self._random.randint(min(max(low, 1), high), high)
            case _:
                return min(max(THRESHOLD, schema["minimum"]), schema["maximum"])
