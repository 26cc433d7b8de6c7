"""A grader that knows the truth, because the truth is written in the text."""

from collections import Counter

from forkrl import scoring
from forkrl.grading.base import Grader
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import (
    DIMENSIONS,
    CriterionVerdict,
    Label,
    Preference,
    Ratings,
    Review,
    UnitVerdict,
)
from forkrl.task import Criterion


class TruthGrader(Grader):
    """Answers every question by rule, and counts them by method name in `asked`.

    - A criterion is met if the response contains its text, case and white space aside. The units that
      contain it supply it.
    - A unit repeats if earlier units at or above `threshold` supply all that it does. Asked directly, a unit
      is necessary if it is the first to supply some positive criterion and, given unit criteria of the form
      "Does not say: X", contains no X.
    - A unit is incorrect if it, or the last context above it, contains "FALSE", and uncertain if it contains
      "UNSURE".
    - A response with "UNGRADABLE" fails as `bad_reply`, and one with "OUTAGE" as `outage`.
    - A response's rating, on every dimension, is 4, plus 1 for each positive criterion met, less 1 for each
      "FALSE", within 1 to 7. The higher rating is preferred.
    - A criterion is an absence if it is negative or starts with "avoid". Reweighting doubles those.
    - Elicited: the criterion "elicited", of weight 1; the unit criterion "Does not say: IDLE".
    - A span only organises if it contains "ORGANISES" or ends in a colon.
    - ResearchQA's level is 5 if met, and otherwise 1.
    """

    def __init__(self, name="truth", threshold=0.01):
        super().__init__(name)
        self.threshold = threshold
        self.asked = Counter()

    def _ask(self, question, *texts):
        self.asked[question] += 1
        for word, status in (("OUTAGE", "outage"), ("UNGRADABLE", "bad_reply")):
            if any(word in text for text in texts):
                raise GradeFailure(status, f"the response says {word}")

    async def probe(self):
        self._ask("probe")

    async def coverage(self, task, response, *, attribute=False):
        self._ask("coverage", response.text)
        return _verdicts(task, response.text)

    async def attribution(self, task, response, verdicts):
        self._ask("attribution", response.text)
        supplied = _supplied(task, response)
        return tuple(
            CriterionVerdict(True, tuple(unit for unit, held in enumerate(supplied) if index in held))
            if verdict.met and task.criteria[index].weight > 0
            else verdict
            for index, verdict in enumerate(verdicts)
        )

    async def review(self, task, response, verdicts, credits, *, thorough=False):
        self._ask("review", response.text)
        reaching = [unit for unit, credit in enumerate(credits) if scoring.reaches(credit, self.threshold)]
        supplied, seen, repeats = _supplied(task, response), set(), set()
        for unit in reaching:
            if supplied[unit] <= seen:
                repeats.add(unit)
            seen |= supplied[unit]
        labels = {
            unit: Label(correctness)
            for unit, correctness in enumerate(_correctness(response))
            if thorough or unit in reaching
        }
        return Review(self.threshold, frozenset(repeats), labels)

    async def label_units(self, task, response, unit_criteria=()):
        self._ask("label_units", response.text)
        banned = [criterion.removeprefix("Does not say: ") for criterion in unit_criteria]
        seen, verdicts = set(), []
        for unit, held, correctness in zip(
            response.units, _supplied(task, response), _correctness(response), strict=True
        ):
            necessary = not held <= seen and not any(_holds(unit.text, words) for words in banned)
            verdicts.append(UnitVerdict(necessary, correctness))
            seen |= held
        return tuple(verdicts)

    async def rate(self, task, first, second, *, for_training=False):
        self._ask("rate", first, second)
        return _ratings(task, first, second)

    async def prefer(self, task, first, second):
        self._ask("prefer", first, second)
        return Preference(_ratings(task, first, second).winner)

    async def type_criteria(self, task):
        self._ask("type_criteria")
        return tuple(
            "absence" if c.weight < 0 or c.text.lower().startswith("avoid") else "presence"
            for c in task.criteria
        )

    async def reweight(self, task, kinds):
        self._ask("reweight")
        return tuple(w * 2 if kind == "absence" else w for w, kind in zip(task.weights, kinds, strict=True))

    async def elicit_criteria(self, task, responses, baselines):
        self._ask("elicit_criteria", *responses, *baselines)
        return (Criterion("elicited", 1.0, added=True),)

    async def elicit_unit_criteria(self, task, responses, baselines=()):
        self._ask("elicit_unit_criteria", *responses, *baselines)
        return ("Does not say: IDLE",)

    async def choose_units(self, task, spans):
        self._ask("choose_units", *(span.text for span in spans))
        return tuple("ORGANISES" not in span.text and not span.text.endswith(":") for span in spans)

    async def coverage_one_by_one(self, task, text):
        self._ask("coverage_one_by_one", text)
        return _verdicts(task, text)

    async def coverage_levels(self, task, text):
        self._ask("coverage_levels", text)
        return tuple(5 if verdict.met else 1 for verdict in _verdicts(task, text))


def _holds(text, words):
    return " ".join(words.lower().split()) in " ".join(text.lower().split())


def _verdicts(task, text):
    return tuple(CriterionVerdict(_holds(text, criterion.text)) for criterion in task.criteria)


def _supplied(task, response):
    return [
        {index for index, c in enumerate(task.criteria) if c.weight > 0 and _holds(unit.text, c.text)}
        for unit in response.units
    ]


def _correctness(response):
    context = ""
    for unit in response.units:
        context = unit.context or context
        if "FALSE" in unit.text or "FALSE" in context:
            yield "incorrect"
        else:
            yield "uncertain" if "UNSURE" in unit.text else "correct"


def _ratings(task, first, second):
    def rating(text):
        met = sum(c.weight > 0 and _holds(text, c.text) for c in task.criteria)
        return dict.fromkeys((*DIMENSIONS, "overall"), max(1, min(7, 4 + met - text.count("FALSE"))))

    return Ratings(rating(first), rating(second))
