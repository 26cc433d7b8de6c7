"""One small question before long work, and what its failure says about the server."""

from forkrl.grading.chat.question import Form, Question
from forkrl.grading.chat.shapes import choice, in_rows, integer, number, record, text
from forkrl.grading.failures import GradeFailure

# The prompt does not describe the answer, so only a server that enforces the schema gets it right.
QUESTION = Question(
    Form("probe", (), "Answer in JSON."),
    record(word=choice("ready"), note=text(12), share=number(0.01, 1), rows=in_rows(integer(1, 3), 2)),
    conversation="",
    shared="",
    own="This is a test of the connection. Fill in each field briefly.",
)

_THINKING_OFF = (
    "Turn thinking off, with `reasoning_effort: none` or "
    "`extra_body: {chat_template_kwargs: {enable_thinking: false}}`"
)


def diagnosis(grader: str, failure: GradeFailure) -> str:
    if "reasoning field" in failure.detail:
        fix = f"{_THINKING_OFF}, or start vLLM with the --reasoning-parser that suits the model, or with none"
    elif failure.status == "cut_reply":
        fix = (
            f"{_THINKING_OFF}, or allow for it with `reasoning_tokens`. If the server pads with white "
            "space, start vLLM with --structured-outputs-config "
            """'{"backend":"xgrammar","disable_any_whitespace":true}'"""
        )
    elif failure.status == "bad_reply":
        fix = (
            "The server seems to ignore the JSON schema in response_format. Use one that enforces it, such "
            "as vLLM (see its --structured-outputs-config and --reasoning-parser)"
        )
    else:
        fix = "Check base_url, and that the server is up and not overloaded"
    return f"grader {grader!r} failed its test question ({failure}). {fix}"
