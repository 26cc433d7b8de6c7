from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from support.server import FakeServer, on_text
from support.studies import study_config
from support.truth import TruthGrader

import forkrl
from forkrl.config.load import parse_study
from forkrl.generation import Completion
from forkrl.stages import graders, policy
from forkrl.stages.prepare import load_prepared, prepare
from forkrl.store.files import read_rows
from forkrl.store.rows import Prompt, Tables
from forkrl.task import Criterion, Message, Task

REWARDS = ("standard", "holistic", "reweighted", "offline_criteria")
TRAIN = [f"p{n}" for n in range(50)]


def make_study(folder, url="http://127.0.0.1/unused", **training):
    (folder / "policy").mkdir(exist_ok=True)
    config = study_config(
        folder,
        graders={name: {"model": name, "base_url": url, "retries": 0} for name in ("judge", "reference")},
        training={"grader": "judge", **training},
        evaluation={"graders": ["nli", "reference"]},
        runs={name: {"reward": name} for name in REWARDS},
    )
    study, tables = parse_study(config), Tables()
    for name in (*TRAIN, "shown", "unused"):
        rubric = (Criterion("rest", 3), Criterion(f"avoid <{name}>", 1), Criterion("pills", -2))
        task = Task(name, (Message("user", f"Question <{name}>"),), rubric)
        tables.add_prompt(Prompt(task, "words", "train" if name in TRAIN else "test", name == "shown"))
    tables.write(study.layout.data("words"))
    study.layout.model("standard", 2).mkdir(parents=True, exist_ok=True)
    return study


@pytest.fixture
def engine(monkeypatch):
    """Answers with its folder's name and the prompt, but for the (prompt, sample) pairs in `blank`."""
    state = SimpleNamespace(loads=0, blank=set())

    @contextmanager
    def load_engine(model, **options):
        def answer(question, sample):
            is_blank = (question.removeprefix("Question <").removesuffix(">"), sample) in state.blank
            return Completion("" if is_blank else f"{model.rpartition('/')[2]} {question} {sample}", "stop")

        state.loads += 1
        yield SimpleNamespace(
            generate=lambda chats, sampling: [
                [answer(chat[-1]["content"], sample) for sample in range(sampling.samples)] for chat in chats
            ]
        )

    monkeypatch.setattr(policy, "load_engine", load_engine)
    return state


@pytest.fixture
def truth(monkeypatch):
    built = []

    class Echoes(TruthGrader):
        async def elicit_unit_criteria(self, task, responses, baselines=()):
            return (*responses, *baselines)

    def build(study, name, **options):
        built.append(Echoes(name))
        return built[-1]

    monkeypatch.setattr(graders, "build_grader", build)
    return built


def test_each_reward_gets_what_it_needs_and_nothing_is_made_twice(tmp_path, engine, truth):
    study = make_study(tmp_path)
    for what in ("baselines", "offline", "weights", "unit_criteria") * 2:
        prepare(study, "words", what)
    assert (engine.loads, [grader.name for grader in truth]) == (2, ["judge", "judge"])
    groups = {name: load_prepared(study, study.run(name)) for name in REWARDS}
    assert all(list(prepared) == TRAIN for prepared in groups.values())
    assert groups["holistic"]["p7"].baselines == ("policy Question <p7> 0",)
    assert groups["reweighted"]["p7"].weights == (3, 2, -4)
    assert groups["reweighted"]["p7"].task == groups["standard"]["p7"].task
    assert groups["offline_criteria"]["p7"].unit_criteria == (
        "step-2 Question <p7> 0",
        "policy Question <p7> 0",
    )


def test_types_come_from_the_first_evaluating_grader_that_can_give_them(tmp_path, truth):
    study = make_study(tmp_path)
    prepare(study, "words", "types")
    assert read_rows(study.layout.prepared("words", "types"), "criterion_types") == [
        {"prompt_id": "shown", "criterion": index, "grader": "reference", "kind": kind}
        for index, kind in enumerate(["presence", "absence", "absence"])
    ]


def test_training_refuses_what_is_missing_or_stale(tmp_path, engine):
    study = make_study(tmp_path)
    with pytest.raises(forkrl.ForkrlError, match="--what baselines"):
        load_prepared(study, study.run("holistic"))
    prepare(study, "words", "baselines")
    with pytest.raises(forkrl.ForkrlError, match="--what offline"):
        prepare(study, "words", "unit_criteria")
    longer = make_study(tmp_path, max_response_tokens=32)
    with pytest.raises(forkrl.ForkrlError, match="made with other settings"):
        load_prepared(longer, longer.run("holistic"))


def test_a_blank_baseline_is_never_compared_with(tmp_path, engine, truth, capsys):
    study, engine.blank = make_study(tmp_path), {("p1", 0), ("p2", 0), ("p2", 1)}
    for what in ("baselines", "offline", "unit_criteria"):
        prepare(study, "words", what)
    groups = load_prepared(study, study.run("holistic"))
    assert groups["p1"].baselines == ("policy Question <p1> 1",) and "p2" not in groups
    assert "leaves out 1 of 50 prompts, which have no baselines (p2)" in capsys.readouterr().err
    assert list(load_prepared(study, study.run("offline_criteria"))) == list(groups)

    engine.blank.add(("p1", 1))
    with pytest.raises(forkrl.ForkrlError, match="no answer to 2 of 50"):
        prepare(make_study(tmp_path, temperature=0.5), "words", "baselines")


def test_a_failed_stage_keeps_what_it_paid_for_and_a_failed_prompt_is_left_out(tmp_path):
    with FakeServer(on_text("p1", "refusal")) as server:
        study = make_study(tmp_path, server.url)
        with pytest.raises(forkrl.TooManyFailures, match="11 of 50"):
            prepare(study, "words", "weights")
        with pytest.raises(forkrl.ForkrlError, match="--what weights"):
            load_prepared(study, study.run("reweighted"))
        server.requests.clear()
        server.fault = on_text("p12", "refusal")
        prepare(study, "words", "weights")
    assert server.questions.count("types") == 11
    assert list(load_prepared(study, study.run("reweighted"))) == [name for name in TRAIN if name != "p12"]
    [row] = read_rows(study.layout.prepared("words", "weights"), "unprepared")
    assert (row["prompt_id"], row["what"], row["status"]) == ("p12", "weights", "refusal")
