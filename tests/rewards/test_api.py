import asyncio
import pickle
import re
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.server import FakeServer, on_text
from support.shared import ROOT
from support.tiny import tiny_policy
from support.truth import TruthGrader

import forkrl

CASE = ("What helps a cold?", ["rest", "water", "honey", "steam"], "Get rest. Drink water. Colds pass.")


def code_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_grading_is_the_same_sync_async_and_inside_a_running_loop():
    with FakeServer() as server:
        grader = forkrl.ChatGrader("judge", base_url=server.url)

        async def notebook():
            return forkrl.grade(grader, *CASE), await forkrl.agrade(grader, *CASE)

        with ThreadPoolExecutor(4) as pool:
            threaded = list(pool.map(lambda _: forkrl.grade(grader, *CASE), range(4)))
        first, *others = [*asyncio.run(notebook()), asyncio.run(forkrl.agrade(grader, *CASE)), *threaded]
    assert len(first.units) == 3 and others == [first] * 6


@pytest.mark.parametrize("method", ["credit", "direct"])
def test_a_grade_has_its_figures_and_drops_thinking(method):
    prompt, rubrics, response = CASE
    grade = forkrl.grade(TruthGrader(), prompt, rubrics, f"<think>Honey?</think>{response}", method=method)
    assert (grade.recall, grade.precision, grade.f1) == pytest.approx((1 / 2, 2 / 3, 4 / 7))
    assert [unit.correctness for unit in grade.units] == ["correct"] * 3


def test_a_failed_grade_raises():
    with FakeServer(on_text("Colds pass", "refusal")) as server, pytest.raises(forkrl.GradeFailure) as raised:
        forkrl.grade(forkrl.ChatGrader("judge", base_url=server.url), *CASE)
    assert raised.value.status == "refusal"


@pytest.mark.parametrize(
    ("change", "message"),
    [({"grader": "judge"}, "expected a grader"), ({"response": None}, "must be text"),
     ({"rubrics": []}, "rubric is empty"), ({"units": "words"}, "one of sentences"),
     ({"method": "both"}, "one of credit")],
)  # fmt: skip
def test_wrong_arguments_are_named(change, message):
    arguments = dict(zip(("prompt", "rubrics", "response"), CASE, strict=True), grader=TruthGrader())
    with pytest.raises(forkrl.InputError, match=message):
        forkrl.grade(**arguments | change)


def test_the_reward_function_survives_pickling_as_trls_async_trainer_needs():
    with FakeServer() as server:
        function = forkrl.trl_reward("fork", forkrl.ChatGrader("judge", base_url=server.url))
        arguments = {"prompts": [CASE[0]], "completions": [CASE[2]], "rubrics": [CASE[1]]}
        assert function(**arguments) == pickle.loads(pickle.dumps(function))(**arguments) != [None]


def test_the_public_names_need_no_heavy_library_and_a_script_ends_cleanly():
    with FakeServer() as server:
        script = (
            "import sys, forkrl\n"
            "assert 'pydantic' not in sys.modules\n"
            "[getattr(forkrl, name) for name in forkrl.__all__]\n"
            f"for _ in range(10): forkrl.grade(forkrl.ChatGrader('m', {server.url!r}), *{CASE!r})\n"
            "import gc; gc.collect()\n"
            "print({'torch', 'trl', 'datasets', 'transformers', 'pyarrow'} & set(sys.modules))"
        )
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")


def test_the_docs_grading_examples_run(capsys):
    with FakeServer() as server:
        scope = {}
        for block in code_blocks("library.md")[:2]:
            exec(block.replace("http://localhost:8000/v1", server.url), scope)
    assert f"{scope['grade'].f1}" in capsys.readouterr().out


def test_the_docs_print_the_examples_as_they_are():
    assert (ROOT / "examples/train_with_trl.py").read_text() in code_blocks("library.md")
    assert (ROOT / "examples/padding_reward.py").read_text() in code_blocks("rewards.md")


def test_the_trl_example_trains_as_printed(tmp_path, monkeypatch):
    from safetensors.torch import load_file

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("USE_HUB_KERNELS", "NO")
    policy = tiny_policy(tmp_path / "policy")
    with FakeServer() as server:
        for name, value in {"POLICY": policy, "GRADER_MODEL": "judge", "GRADER_URL": server.url}.items():
            monkeypatch.setenv(name, str(value))
        trainer = runpy.run_path(str(ROOT / "examples/train_with_trl.py"))["trainer"]
    steps = [entry for entry in trainer.state.log_history if "fork/recall" in entry]
    assert [entry["step"] for entry in steps] == [1, 2]
    for entry in steps:
        assert entry["fork/reward"] == pytest.approx(entry["reward"], abs=1e-6)
        assert entry["fork/cut_rate"] == entry["completions/clipped_ratio"]
    before = load_file(policy / "model.safetensors")["lm_head.weight"]
    assert not trainer.model.lm_head.weight.detach().cpu().equal(before)
