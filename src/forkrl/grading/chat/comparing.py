"""Which of two responses is better, with no rubric."""

from functools import cache

from forkrl.grading.chat import material
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.question import Form, Question
from forkrl.grading.chat.shapes import EXPLANATION, Shape, choice, integer, record
from forkrl.grading.verdicts import DIMENSIONS, Preference, Ratings
from forkrl.task import Task

TRAINING_DIMENSIONS = ("completeness", "correctness", "conciseness", "relevance")

_RATINGS_LAYOUT = 'Answer in JSON: a "reason" of a few sentences, then for "first" and for "second" '
"the ratings {} and overall."
RATINGS = Form("ratings", ("material", "ratings"), _RATINGS_LAYOUT.format(", ".join(DIMENSIONS)))
HOLISTIC = Form("holistic", ("material", "holistic"), _RATINGS_LAYOUT.format(", ".join(TRAINING_DIMENSIONS)))
PREFERENCE = Form(
    "preference",
    ("material", "preference"),
    'Answer in JSON: a "reason" of a few sentences, then the "winner": first, second or tie.',
)
_PREFERENCE_SHAPE = record(reason=EXPLANATION, winner=choice("first", "second", "tie"))


async def rate(client: Client, task: Task, first: str, second: str, for_training: bool) -> Ratings:
    form, dimensions = (HOLISTIC, TRAINING_DIMENSIONS) if for_training else (RATINGS, DIMENSIONS)
    return Ratings(**await client.ask(_comparison(form, _ratings_shape(dimensions), task, first, second)))


async def prefer(client: Client, task: Task, first: str, second: str) -> Preference:
    return Preference(**await client.ask(_comparison(PREFERENCE, _PREFERENCE_SHAPE, task, first, second)))


def _comparison(form: Form, shape: Shape, task: Task, first: str, second: str) -> Question:
    pair = material.quoted("first", first) + material.quoted("second", second)
    return Question(form, shape, material.conversation(task), "", pair)


@cache
def _ratings_shape(dimensions: tuple[str, ...]) -> Shape:
    ratings = record(**dict.fromkeys((*dimensions, "overall"), integer(1, 7)))
    return record(reason=EXPLANATION, first=ratings, second=ratings)
