"""A request's body, and the key under which its answer is kept."""

import hashlib
import json
from dataclasses import dataclass

from pydantic_core import to_json

from forkrl.grading.chat.question import Question
from forkrl.grading.settings import ChatGraderSettings

MORE_ROOM = 3
REASONING_TOKENS = 16384


@dataclass(frozen=True, slots=True)
class Body:
    fields: bytes
    key: str

    def with_room(self, tokens: int) -> bytes:
        return b'{%b,"max_completion_tokens":%d}' % (self.fields, tokens)


class BodyWriter:
    def __init__(self, settings: ChatGraderSettings, prompts: dict[str, str]) -> None:
        self._settings, self._prompts = settings, prompts
        options = settings.model_dump(include={"model", "temperature", "reasoning_effort"}, exclude_none=True)
        self._options = json.dumps(options | settings.extra_body, sort_keys=True)[1:-1].encode()
        # Two endpoints may give one name to different models. A served model's port changes, and is left out.
        self._source = settings.model_dump_json(include={"base_url", "revision", "vllm_args"}).encode()

    def write(self, question: Question) -> Body:
        # A lone surrogate, as a cut emoji leaves, would make the server refuse the whole request.
        turns = question.messages(self._prompts)
        messages = to_json([turn | {"content": turn["content"].encode(errors="replace")} for turn in turns])
        # The schema is spliced in as text, since it is written once and sent many times.
        schema = f'{{"name":"{question.form.name}","strict":true,"schema":{question.shape.json_schema}}}'
        answer_format = f'{{"type":"json_schema","json_schema":{schema}}}'.encode()
        fields = b'%b,"messages":%b,"response_format":%b' % (self._options, messages, answer_format)
        return Body(fields, hashlib.sha256(self._source + fields).hexdigest())

    def room(self, question: Question, *, after_a_cut: bool) -> int:
        """Output tokens to allow. Some servers refuse a request that asks for the whole context."""
        settings = self._settings
        answer = min(question.shape.tokens, settings.context_tokens // 4)
        reasoning = settings.reasoning_tokens
        if reasoning is None:
            effort = settings.reasoning_effort
            thinks = effort != "none" if effort else settings.temperature is None
            reasoning = REASONING_TOKENS if thinks else 0
        wanted = (answer + reasoning) * (MORE_ROOM if after_a_cut else 1)
        return min(wanted, settings.context_tokens * 3 // 4)
