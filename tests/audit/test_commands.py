import asyncio
import json
import sys

import duckdb
import pytest
from support.server import FakeServer
from support.studies import save_config, study_config

from forkrl.cli import main
from forkrl.config.load import load_study
from forkrl.stages.audit import audit_study
from forkrl.store.files import read_rows
from forkrl.store.rows import Prompt, Rollout, Tables
from forkrl.task import Criterion, Message, Task

TEXT = "Ice floats <script>alert(1)</script>. Iron sinks. Thanks for asking."


@pytest.fixture
def run_audit(tmp_path, monkeypatch, capsys):
    rubrics = [{"criterion": "Says that ice floats", "points": 2}, {"criterion": "Is rude", "points": -1}]
    rows = [
        {"prompt": f"What floats in {x}?", "rubrics": rubrics, "response": TEXT} for x in ("water", "oil")
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.chdir(tmp_path)

    def run(server):
        options = ["--out", "out", "--base-url", server.url, "--model", "m"]
        monkeypatch.setattr(sys, "argv", ["forkrl", "audit", "in.jsonl", *options])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    return run


def test_the_command_writes_tables_and_a_page_and_asks_again_only_for_noise(tmp_path, run_audit):
    out = tmp_path / "out"
    with FakeServer() as server:
        code, printed = run_audit(server)
        assert code == 0
        rows, asked = read_rows(out, "audit"), len(server.requests)
        assert run_audit(server) == (0, printed)
        # Two responses, each with one request for standard and at most four for each fork, and the probe.
        assert 2 * 3 <= len(server.requests) - asked <= 2 * 9 + 1
        assert len(read_rows(out, "usage")) == len(server.requests)
    assert read_rows(out, "audit") == rows
    assert "2 of 2 responses, graded by m; 0 of" in printed
    differences = duckdb.execute(
        "select abs(after - if(reward = 'standard', recall, f1)) from read_parquet(?) "
        "left join read_parquet(?) using (response_id)",
        [str(out / "audit.parquet"), str(out / "scores.parquet")],
    ).fetchall()
    assert differences == [(0,)] * len(rows)
    page = (out / "report.html").read_text()
    assert "join_commas" in page and "<script>alert" not in page
    assert (out / "tables/audit_changes.csv").exists()


def test_the_command_fails_rather_than_report_that_nothing_pays(run_audit):
    with FakeServer(lambda body: "refusal" if "Thanks for asking" in json.dumps(body) else None) as server:
        message, printed = run_audit(server)
    assert message.startswith("error:") and "refusal" in message
    assert printed == ""


def test_the_stage_audits_the_studys_rewards_on_dev_responses_once(tmp_path):
    with FakeServer() as server:
        runs = {
            "fork": {"reward": "fork"},
            "b2": {"reward": "fork", "beta": 2},
            "holistic": {"reward": "holistic"},
        }
        graders = {"chat": {"model": "m", "base_url": server.url, "protocol": "fast"}}
        config = study_config(tmp_path, runs=runs, graders=graders, training={"grader": "chat"})
        study = load_study(save_config(tmp_path, config))
        prompts, responses = Tables(), Tables()
        for split in ("dev", "test"):
            task = Task(split, (Message("user", "What floats?"),), (Criterion("Says that ice floats", 1),))
            prompts.add_prompt(Prompt(task, "words", split, in_table=True))
            responses.add_rollout(Rollout.named("base", "evaluation", 0, split, 0, TEXT, "stop"), [])
        prompts.write(study.layout.data("words"))
        responses.write(study.layout.rollouts("base", "words") / "step-0")
        asyncio.run(audit_study(study))
        asked = len(server.requests)
        asyncio.run(audit_study(study))
        assert len(server.requests) == asked
    rows = read_rows(study.layout.audit, "audit")
    assert {row["reward"] for row in rows} == {"standard", "fork,units=paper", "fork", "run b2"}
    assert {row["prompt_id"] for row in rows} == {"audit/dev"}
    assert (study.layout.audit / "report.html").exists()
    assert [len(read_rows(folder, "usage")) for folder in study.layout.usage.iterdir()] == [asked]
