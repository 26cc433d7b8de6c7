"""From what a policy generated to the answer that is graded."""

from collections.abc import Mapping, Sequence
from typing import Any

from forkrl.units import final_answer, opens_thinking

Chat = Sequence[Mapping[str, Any]]

THINKING_TAGS = ("<think>", "</think>")


class AnswerReader:
    """Without a tokenizer, a block that a chat template opened cannot be seen."""

    def __init__(self, tokenizer: Any = None, template_options: Mapping[str, Any] | None = None) -> None:
        self.tokenizer = tokenizer
        self.template_options = template_options or {}
        added = tokenizer.added_tokens_decoder if tokenizer is not None else {}
        special = {token_id: token.content for token_id, token in added.items() if token.special}
        self.skipped_ids = {token_id for token_id, text in special.items() if text not in THINKING_TAGS}
        self.tags_are_special = len(self.skipped_ids) < len(special)

    def opens_thinking(self, prompt: str | Chat) -> bool:
        if isinstance(prompt, str):
            return opens_thinking(prompt)
        if self.tokenizer is None:
            return False
        options = {"tokenize": False, "add_generation_prompt": True, **self.template_options}
        return opens_thinking(self.tokenizer.apply_chat_template(list(prompt), **options))

    def answer(self, completion: str | Chat, token_ids: Sequence[int] | None, opened: bool) -> str:
        is_one_turn = isinstance(completion, str) or len(completion) == 1
        if token_ids is not None and self.tokenizer is not None and is_one_turn:  # noqa: SIM102
            # The trainer's own decoding may have parsed the thinking away, or dropped only its tags.
            if opened or self.tags_are_special:
                return self.decode(token_ids, opened)
        if isinstance(completion, str):
            return final_answer(completion, opened=opened)
        turns = [message for message in completion if message.get("role", "assistant") == "assistant"]
        last = turns[-1] if turns else {}
        is_parsed = "reasoning_content" in last or "thinking" in last
        return final_answer(last.get("content") or "", opened=opened and not is_parsed)

    def decode(self, token_ids: Sequence[int], opened: bool) -> str:
        kept = [token_id for token_id in token_ids if token_id not in self.skipped_ids]
        return final_answer(self.tokenizer.decode(kept), opened=opened)
