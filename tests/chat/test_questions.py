import asyncio
import json
from dataclasses import replace

import jsonschema
import pytest
from support.answers import answer, in_rows, keyed, section
from support.questions import KINDS, OTHER, QUESTIONS, RESPONSE, TASK, TEXT, credit, response_of
from support.server import in_turn, question_of

from forkrl import scoring
from forkrl.grading import chain
from forkrl.grading.chat import ChatGrader
from forkrl.grading.chat.sizes import context_needed, estimate_tokens
from forkrl.grading.verdicts import DIMENSIONS, CriterionVerdict
from forkrl.task import Criterion, Message, Task

EXAMPLE = Task("p", (Message("user", "Q?"),), tuple(Criterion(f"c{w}", w) for w in (0.45, 0.35, 0.2)))


def saying(*answers):
    return in_turn(*[lambda _, given=given: {"content": json.dumps(given)} for given in answers])


def reasoned(field, *values):
    return keyed([{"reason": f"r{index}", field: value} for index, value in enumerate(values)])


def long_text(units):
    return " ".join(f"Fact number {index} is stated here." for index in range(units))


def nodes(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for child in [*children, *([schema["items"]] if "items" in schema else [])]:
        yield from nodes(child)


@pytest.mark.parametrize("protocol", ["paper", "fast"])
def test_the_worked_example(server, protocol):
    matches = [[1, 2], [2], [1]]
    server.fault = {
        "paper": saying(
            reasoned("met", "yes", "yes", "yes"),
            keyed(matches),
            {"reason": "r", "threshold": 1, "units": reasoned("repeat", "no", "no")},
            reasoned("correctness", "correct", "correct"),
        ),
        "fast": saying(in_rows(matches), {"threshold": 1, "units": in_rows(["C", "C"])}),
    }[protocol]
    grade = asyncio.run(credit(ChatGrader("m", server.url, protocol=protocol), long_text(4), EXAMPLE))
    assert [unit.credit for unit in grade.units] == [1.5, 1.5, 0, 0]
    assert (grade.precision, grade.recall, grade.f1) == pytest.approx((0.5, 1, 2 / 3))
    paper = ["coverage", "attribution", "necessity", "correctness"]
    assert server.questions == (paper if protocol == "paper" else ["coverage", "review"])


def test_fast_codes_are_read_in_order_whatever_the_order_of_keys(server):
    server.fault = saying(
        {"B": [[2]], "A": [[3, 1, 3], [0], [], [4], [0, 6]]},
        {"threshold": 0.5, "units": {"A": ["CR", "I", "NR", "U"]}},
    )
    grade = asyncio.run(credit(ChatGrader("m", server.url, protocol="fast")))
    assert grade.criteria == (
        CriterionVerdict(True, (0, 2)),
        CriterionVerdict(True, (), whole=True),
        CriterionVerdict(False),
        CriterionVerdict(True, (3,)),
        CriterionVerdict(True, (5,)),
        CriterionVerdict(True),
    )
    labels = [unit.correctness for unit in grade.units]
    assert labels == ["correct", None, "incorrect", "no_claim", None, "uncertain"]
    # The first unit was marked too, but there is nothing for it to repeat.
    assert [unit.repeat for unit in grade.units] == [False, False, False, True, False, False]


def test_every_schema_is_strict_and_every_answer_fits_it(server, grader):
    async def ask_everything():
        for ask in QUESTIONS.values():
            await ask(grader)

    asyncio.run(ask_everything())
    allowed = {"type", "properties", "required", "additionalProperties", "items", "minItems", "maxItems"}
    allowed |= {"enum", "minimum", "maximum", "minLength", "maxLength", "$ref", "$defs"}
    for request in server.requests:
        form = request["response_format"]["json_schema"]
        assert form["strict"] and form["schema"]["type"] == "object"
        for node in nodes(form["schema"]):
            assert set(node) <= allowed
            if node.get("type") == "object":
                assert node["required"] == list(node["properties"]) and node["additionalProperties"] is False
        jsonschema.validate(answer(request), form["schema"])
        assert len(json.dumps(answer(request))) / 3 < request["max_completion_tokens"]
    assert [(u.question, u.outcome) for u in grader.take_usage()].count(("probe", "ok")) == 1
    assert grader.usage == []


def test_asking_less_and_asking_fast_change_no_reward(server):
    async def rewards(protocol, thorough):
        grader = ChatGrader("m", server.url, protocol=protocol)
        grades = await asyncio.gather(
            *(credit(grader, long_text(n), thorough=thorough) for n in range(1, 25))
        )
        return [(grade.precision, grade.recall) for grade in grades], sum(
            u.output_tokens for u in grader.usage
        )

    expected, _ = asyncio.run(rewards("paper", True))
    assert len(set(expected)) > 10
    for protocol in ("paper", "fast"):
        (thorough, more), (lean, less) = (asyncio.run(rewards(protocol, flag)) for flag in (True, False))
        assert thorough == lean == expected
        assert less < more


def test_long_responses_and_rubrics_go_in_chunks_with_every_unit_shown(server, grader):
    task = replace(TASK, criteria=tuple(Criterion(f"Says thing {index}.", 1) for index in range(150)))
    grade = asyncio.run(credit(grader, long_text(150), task, thorough=True))
    direct = asyncio.run(grader.label_units(task, grade.response))
    assert server.questions.count("coverage") == server.questions.count("direct") == 3
    assert len(grade.criteria) == len(direct) == 150
    assert [unit.correctness for unit in grade.units] == [unit.correctness for unit in direct]
    assert all("Fact number 149" in request["messages"][1]["content"] for request in server.requests)


def test_the_strictest_threshold_of_the_chunks_wins(server, grader):
    def one_chunk_is_strict(request):
        if question_of(request) in ("necessity", "review"):
            asked = section(request["messages"][-1]["content"], "judge")
            threshold = 0.9 if " 70" in asked else 0.1
            return lambda text: {"content": json.dumps(json.loads(text) | {"threshold": threshold})}

    server.fault = one_chunk_is_strict
    verdicts = [CriterionVerdict(True, (0,))] * 6
    review = asyncio.run(grader.review(TASK, response_of(long_text(140)), verdicts, [0.5] * 140))
    assert review.threshold == 0.9
    assert not scoring.reaches(0.5, review.threshold) and not review.repeats


def test_a_group_shares_its_prefix_and_its_schemas(server, grader):
    for text in ("Cool it. Cover it.", "Ice it. Pop it."):
        asyncio.run(grader.coverage(TASK, response_of(text)))
    first, second = server.requests
    assert first["response_format"] == second["response_format"]
    assert first["messages"][0] == second["messages"][0]
    prefix = first["messages"][1]["content"].partition("<response>")[0]
    assert second["messages"][1]["content"].startswith(prefix)
    assert all(criterion.text in prefix for criterion in TASK.criteria)


def test_the_second_fast_request_continues_the_first(server):
    asyncio.run(credit(ChatGrader("m", server.url, protocol="fast"), long_text(9), EXAMPLE, thorough=True))
    first, second = server.requests
    assert second["messages"][:2] == first["messages"]
    assert json.loads(second["messages"][2]["content"]) == answer(first)


def test_each_paper_question_sees_only_what_it_should(server):
    task = replace(TASK, criteria=tuple(replace(c, weight=c.weight * 1234) for c in TASK.criteria))
    grader = ChatGrader("m", server.url)
    asyncio.run(credit(grader, task=task))
    asyncio.run(grader.prefer(task, TEXT, OTHER))
    shown = {question_of(request): request["messages"][1]["content"] for request in server.requests}
    assert [name for name, text in shown.items() if "Says to" in text] == ["coverage", "attribution"]
    assert [name for name, text in shown.items() if TASK.reference in text] == ["correctness"]
    assert "1234" not in shown["coverage"] and "Reason: A made-up" in shown["attribution"]


def test_comparisons(server, grader):
    ratings = asyncio.run(grader.rate(TASK, TEXT, OTHER))
    assert list(ratings.first) == [*DIMENSIONS, "overall"]
    assert len(asyncio.run(grader.rate(TASK, TEXT, OTHER, for_training=True)).second) == 5
    winners = {asyncio.run(grader.prefer(TASK, *pair)).winner for pair in ((TEXT, OTHER), (OTHER, TEXT))}
    assert winners == {"first", "second"}


def test_mixed_criteria_are_absences_and_only_absences_gain_weight(server, grader):
    server.fault = saying(reasoned("type", *KINDS[:4], "mixed", "absence"), reasoned("factor", 2, 3.5))
    kinds = asyncio.run(grader.type_criteria(TASK))
    assert kinds == ("presence",) * 4 + ("absence",) * 2
    assert asyncio.run(grader.reweight(TASK, kinds)) == (3, 2, 2, 1, 2, -7)
    assert asyncio.run(grader.reweight(TASK, ["presence"] * 6)) == tuple(TASK.weights)
    assert server.questions == ["types", "weights"]


def test_elicited_criteria_are_new_and_on_the_rubrics_scale(server, grader):
    texts = ["Warns against butter.", "warns against butter. ", TASK.criteria[0].text, " "]
    drafts = {"criteria": [{"text": text, "importance": 5} for text in texts]}
    server.fault = saying(drafts, drafts)
    (added,) = asyncio.run(grader.elicit_criteria(TASK, [TEXT], [OTHER]))
    assert (added.text.lower(), added.weight, added.added) == ("warns against butter.", 1.5, True)


def test_a_whole_group_is_read_in_lots_that_fit_the_context(server, grader):
    group = [f"Response {index}. {long_text(260)}" for index in range(16)]
    assert asyncio.run(grader.elicit_unit_criteria(TASK, group, [long_text(260)]))
    prompts = ["".join(turn["content"] for turn in request["messages"]) for request in server.requests]
    assert max(map(estimate_tokens, prompts)) < 16384 - 1000
    assert all(sum(text in prompt for prompt in prompts) == 1 for text in group)
    assert server.questions[-1] == "merge_unit_tests"


def test_the_official_ways_of_asking(server, grader):
    task = replace(TASK, criteria=TASK.criteria + tuple(Criterion(f"More {n}.", 1) for n in range(4)))
    assert len(asyncio.run(grader.coverage_levels(task, TEXT))) == 10
    one_by_one = asyncio.run(grader.coverage_one_by_one(task, TEXT))
    assert server.questions == ["levels"] * 2 + ["one_criterion"] * 10
    assert [v.met for v in one_by_one] == [v.met for v in asyncio.run(grader.coverage(task, RESPONSE))]


def test_the_model_splitter_follows_the_graders_choice(server, grader):
    server.fault = saying(in_rows(["O", "C", "C"]))
    response = asyncio.run(chain.read_response(grader, TASK, "Here goes. Cool it. Cover it.", "model"))
    assert [unit.text for unit in response.units] == ["Cool it.", "Cover it."]


@pytest.mark.parametrize("units", [1, 200])
def test_the_context_needed_covers_what_is_sent(server, grader, units):
    text = long_text(units)
    asyncio.run(credit(grader, text, thorough=True))
    asyncio.run(grader.label_units(TASK, response_of(text)))
    asyncio.run(grader.rate(TASK, text, text))
    largest = max(estimate_tokens(json.dumps([r["messages"], answer(r)])) for r in server.requests)
    assert (
        largest < context_needed(TASK, estimate_tokens(text), grader.settings.protocol) < 3 * largest + 1000
    )
