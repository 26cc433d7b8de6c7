"""Made-up answers to the chat grader's questions, for the loopback server.

A verdict depends on the text that it is about, never on the protocol or on what else was asked. The model's
name changes one verdict in ten, so two models agree well but not fully.
"""

import re
import zlib

LETTERS = {"correct": "C", "incorrect": "I", "uncertain": "U", "no_claim": "N"}
LABELS = ["correct"] * 6 + ["no_claim", "uncertain", "incorrect", "incorrect"]
REASON = "A made-up reason for a test."


def draw(*about):
    return zlib.crc32(repr(about).encode()) * 2654435761 >> 12


def section(text, name):
    return text.partition(f"<{name}>\n")[2].partition(f"\n</{name}>")[0]


def filled(schema, seed, definitions):
    """Any value that the schema allows."""
    if "$ref" in schema:
        return filled(definitions[schema["$ref"].rpartition("/")[2]], seed, definitions)
    if "enum" in schema:
        return schema["enum"][draw(seed) % len(schema["enum"])]
    kind = schema["type"]
    if kind == "object":
        return {key: filled(part, draw(seed, key), definitions) for key, part in schema["properties"].items()}
    if kind == "array":
        count = max(schema.get("minItems", 0), min(2, schema.get("maxItems", 2)))
        return [filled(schema["items"], draw(seed, index), definitions) for index in range(count)]
    if kind == "string":
        return f"Made-up text {draw(seed) % 1000}."[: schema.get("maxLength")]
    low, high = schema.get("minimum", 0), schema.get("maximum", 1)
    return low + draw(seed) % (int(high - low) + 1)


def in_rows(entries):
    return {chr(ord("A") + start // 5): entries[start : start + 5] for start in range(0, len(entries), 5)}


def keyed(entries):
    return {f"{row}{place}": e for row, five in in_rows(entries).items() for place, e in enumerate(five, 1)}


class Judge:
    def __init__(self, request):
        self.model = request["model"]
        self.prompt, self.last = request["messages"][1]["content"], request["messages"][-1]["content"]
        shown = section(self.prompt, "response")
        self.units = [unit.partition("<c>")[0].strip() for unit in re.split(r"<\d+>", shown)[1:]]
        self.response = draw(re.sub(r"<(?:\d+|c)>", "", shown))
        criteria = re.split(r"\n?<[A-Z]\d>", section(self.prompt, "criteria"))[1:]
        self.criteria = [criterion.partition("\nReason: ")[0] for criterion in criteria]
        asked = re.sub(r"[A-Z]\d?:|=[\d.]+", "", section(self.last, "judge"))
        self.asked = [self.units[int(number) - 1] for number in asked.split()]

    def pick(self, options, *about):
        differs = draw(self.model, about) % 10 == 0
        return options[draw(about, self.model if differs else None) % len(options)]

    def met(self, criterion):
        return self.pick([True, False], "met", criterion, self.response)

    def suppliers(self, criterion):
        if not self.units or draw("whole", criterion) % 12 == 0:
            return [0]
        numbers = range(1, len(self.units) + 1)
        count = 1 + draw("count", criterion) % 2
        return sorted({self.pick(numbers, "unit", index, criterion) for index in range(count)})

    def threshold(self):
        return self.pick([0.3, 0.5, 0.5, 1], "threshold", self.response)

    def repeat(self, unit):
        return self.pick([False] * 7 + [True], "repeat", unit)

    def label(self, unit):
        return self.pick(LABELS, "label", unit)

    def necessary(self, unit):
        return self.pick([True, True, False], "necessary", unit)

    def quality(self, side):
        return self.pick(range(1, 8), "quality", section(self.prompt, side))


class LiteralJudge(Judge):
    """A criterion is met by the units that contain its text, so a policy can learn to meet it."""

    def met(self, criterion):
        return criterion.strip() in section(self.prompt, "response")

    def suppliers(self, criterion):
        return [number for number, unit in enumerate(self.units, 1) if criterion.strip() in unit]

    def threshold(self):
        return 0.3

    def repeat(self, unit):
        return False

    def label(self, unit):
        return "correct"


def yes(verdict):
    return "yes" if verdict else "no"


def answer(request, judge_class=Judge):
    form = request["response_format"]["json_schema"]
    name, schema = form["name"], form["schema"]
    judge, is_fast = judge_class(request), "A" in schema["properties"]
    if name == "coverage" and is_fast:
        return in_rows([judge.suppliers(c) if judge.met(c) else [] for c in judge.criteria])
    if name in ("coverage", "one_criterion"):
        return keyed([{"reason": REASON, "met": yes(judge.met(c))} for c in judge.criteria])
    if name == "attribution":
        return keyed([judge.suppliers(c) for c in judge.criteria])
    if name == "necessity":
        units = keyed([{"reason": REASON, "repeat": yes(judge.repeat(u))} for u in judge.asked])
        return {"reason": REASON, "threshold": judge.threshold(), "units": units}
    if name == "correctness":
        return keyed([{"reason": REASON, "correctness": judge.label(u)} for u in judge.asked])
    if name == "review":
        codes = [LETTERS[judge.label(u)] + "R" * judge.repeat(u) for u in judge.asked]
        return {"threshold": judge.threshold(), "units": in_rows(codes)}
    if name == "direct" and is_fast:
        return in_rows(["XY"[judge.necessary(u)] + LETTERS[judge.label(u)] for u in judge.asked])
    if name == "direct":
        verdicts = [(yes(judge.necessary(u)), judge.label(u)) for u in judge.asked]
        return keyed([{"reason": REASON, "necessary": need, "correctness": c} for need, c in verdicts])
    if name == "spans":
        return in_rows(["O" if span.startswith("#") or span.endswith(":") else "C" for span in judge.asked])
    if name == "preference":
        lead = judge.quality("first") - judge.quality("second")
        return {"reason": REASON, "winner": "first" if lead > 0 else "second" if lead < 0 else "tie"}
    made_up = filled(schema, draw(judge.prompt), schema.get("$defs", {}))
    if name in ("ratings", "holistic"):
        for side in ("first", "second"):
            made_up[side]["overall"] = judge.quality(side)
    return made_up
