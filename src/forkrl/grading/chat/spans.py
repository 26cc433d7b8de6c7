"""Which spans of a response are content, for the `model` splitter."""

from collections.abc import Sequence

from forkrl.grading.chat import material
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.question import Form, Question
from forkrl.grading.chat.shapes import choice, chunks, in_rows
from forkrl.task import Task
from forkrl.units import Unit

SPANS = Form(
    "spans",
    ("material", "spans"),
    "<judge> lists span numbers in rows. Answer in compact JSON. Under each row's letter give a code for "
    "each of its spans in order: C (content) or O (only organises). "
    'Example: {"A":["O","C","C","O","C"],"B":["C"]}',
)


async def choose_units(client: Client, task: Task, spans: Sequence[Unit]) -> list[bool]:
    lines = (f"<{number}>{material.as_text(span.text)}" for number, span in enumerate(spans, 1))
    conversation, shown = material.conversation(task), material.section("response", "\n".join(lines))
    codes = await client.ask_for_entries(
        Question(
            SPANS,
            in_rows(choice("C", "O"), len(batch)),
            conversation,
            "",
            shown + material.to_judge(batch, in_rows=True),
        )
        for batch in chunks(range(len(spans)))
    )
    return [code == "C" for code in codes]
