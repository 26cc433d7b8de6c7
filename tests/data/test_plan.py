import json
from pathlib import Path

import duckdb
import pytest
from support.server import FakeServer
from support.shared import ROOT
from support.studies import save_config, small_study, study_config

from forkrl.config.load import load_study
from forkrl.planning.estimate import all_jobs
from forkrl.workflow.jobs import Jobs


@pytest.fixture
def server():
    with FakeServer() as running:
        yield running


def chat(server, **settings):
    return {"model": "m", "base_url": server.url, "price": {"input": 2, "output": 8}, **settings}


def hosted(server, **settings):
    return {
        "graders": {"chat": chat(server, **settings)},
        "training": {"grader": "chat"},
        "evaluation": {"graders": ["chat"]},
    }


@pytest.fixture
def plan(forkrl, tmp_path):
    def run(*options, fails=False, **overrides):
        (tmp_path / "policy").mkdir(exist_ok=True)
        config = save_config(tmp_path, study_config(tmp_path, **overrides))
        return json.loads(forkrl("plan", config, "--json", *options, fails=fails).out)

    return run


def problems(made):
    return " ".join(check["text"] for check in made["checks"] if not check["passed"])


def test_requests_and_tokens_come_within_a_fifth_of_usage(forkrl, server, tmp_path):
    # Three models: two graders on one model would share cached comparisons, which a plan does not discount.
    protocols = {"paper": "paper", "fast": "fast", "judge": "paper"}
    graders = {name: chat(server, model=name, protocol=protocol) for name, protocol in protocols.items()}
    config = small_study(
        tmp_path,
        graders=graders,
        training={
            "grader": "paper",
            "steps": 3,
            "prompts_per_step": 4,
            "log_sample": 4,
            "learning_rate": 0.05,
        },
        evaluation={"graders": ["judge", "fast"], "temperature": 1.0, "samples": 2, "viewer_prompts": 2},
    )
    unaided, piloted = (json.loads(forkrl("plan", config, "--json", *more).out) for more in ([], ["--pilot"]))
    assert not (tmp_path / "results").exists()

    forkrl("stage", "data", config, "--dataset", "words")
    for run in ("base", "standard", "fork"):
        if run != "base":
            forkrl("stage", "train", config, "--run", run)
        forkrl("stage", "rollout", config, "--run", run, "--dataset", "words")
        for grader in ("judge", "fast"):
            forkrl("stage", "evaluate", config, "--run", run, "--dataset", "words", "--grader", grader)
        forkrl("stage", "control", config, "--run", run, "--dataset", "words")
    forkrl("stage", "prepare", config, "--dataset", "words", "--what", "types")
    forkrl("stage", "removal", config, "--dataset", "words")

    [(requests, inputs, outputs, cost)] = duckdb.sql(
        "select count(*), sum(input_tokens), sum(output_tokens), sum(cost) from 'results/**/usage.parquet'"
    ).fetchall()
    used = {"requests": requests, "input_tokens": inputs, "output_tokens": outputs, "cost": cost}
    assert piloted["total"] == pytest.approx(used, rel=0.2)
    # Only a pilot can tell how much a grader writes, and this one's reasons are very short.
    assert unaided["total"]["requests"] == pytest.approx(requests, rel=0.2)
    assert unaided["total"]["input_tokens"] == pytest.approx(inputs, rel=0.2)


def test_cost_follows_the_prices_and_only_a_probe_is_sent(plan, server):
    total = plan(**hosted(server))["total"]
    assert total["cost"] == pytest.approx(
        (2 * total["input_tokens"] + 8 * total["output_tokens"]) / 1e6, rel=1e-3
    )
    assert server.questions == ["probe"]
    plan("--offline", **hosted(server))
    assert server.questions == ["probe"]


def test_finished_jobs_cost_nothing_more(plan, server, tmp_path):
    assert "train fork" in {line["stage"] for line in plan("--offline", **hosted(server))["grading"]}
    for job in all_jobs(Jobs(load_study(tmp_path / "config.yaml"))):
        if job.stage == "train":
            job.folder.mkdir(parents=True)
            job.marker.touch()
    made = plan("--offline", **hosted(server))
    assert {"stage": "train", "to_run": 0, "done": 2, "gpus": 0} in made["jobs"]
    assert {line["stage"] for line in made["grading"]} == {"prepare", "evaluate", "removal"}


def test_what_would_stop_the_study_is_found(plan, server, monkeypatch):
    monkeypatch.delenv("GRADER_KEY", raising=False)
    assert "GRADER_KEY" in problems(plan(fails=True, **hosted(server, api_key_env="GRADER_KEY")))
    assert "too small" in problems(plan(fails=True, **hosted(server, context_tokens=500)))
    assert "spending_cap" in problems(plan(fails=True, spending_cap=0.001, **hosted(server)))
    assert "fewer than a step's 64" in problems(plan(fails=True, training={"prompts_per_step": 64}))
    served = {**hosted(server, base_url=None), "vllm": {"command": ["no-such-command"]}}
    assert "no-such-command" in problems(plan(fails=True, **served))
    server.model = "another"
    assert "404" in problems(plan(fails=True, **hosted(server)))


def test_a_server_with_less_context_than_the_config_says_is_found(plan):
    from aiohttp import web

    class Short(FakeServer):
        async def _list_models(self, http):
            return web.json_response({"data": [{"id": "m", "max_model_len": 4096}]})

    with Short() as server:
        assert "reads only 4,096" in problems(plan(fails=True, **hosted(server)))


def test_the_papers_study_is_planned_with_no_download(forkrl, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    done = forkrl("plan", ROOT / "config/paper.yaml", "--offline", "--response-tokens", 50, fails=True)
    [standard] = [line.split() for line in done.out.splitlines() if line.startswith("train standard")]
    assert 1 < int(standard[3].replace(",", "")) / (291 * 128 * 16) < 1.05
    assert "typical prompts" in done.out
    assert not list(Path().iterdir())
