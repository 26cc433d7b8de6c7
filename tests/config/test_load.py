import json

import pytest
from support.shared import ROOT
from support.studies import save_config, study_config

from forkrl.config.identity import check_unchanged, run_identity, training_grader
from forkrl.config.load import load_study, parse_study
from forkrl.errors import InputError
from forkrl.store.files import write_json

HOSTED = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_load_and_survive_their_snapshot(path, tmp_path):
    study = load_study(path)
    (tmp_path / "study.json").write_text(study.model_dump_json())
    assert load_study(tmp_path / "study.json").model_dump() == study.model_dump()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"training": {"learning_rte": 1}},
            "training.learning_rte: unknown key. Did you mean `learning_rate`?",
        ),
        ({"beta": 2}, "beta: unknown key. It belongs among the run settings."),
        ({"training": {"steps": 0}}, "training.steps: Input should be greater than 0"),
        ({"graders": {"g": {"model": "m", "protocol": "quick"}}}, "graders.g.protocol: Input should be"),
        ({"runs": {"../out": {"reward": "fork"}}}, "runs.../out: a name has up to 64 letters"),
        ({"runs": {"base": {"reward": "fork"}}}, "kept for the untrained policy"),
        ({"runs": {"r": {"reward": "frok"}}}, "runs.r.reward:"),
        ({"runs": {"r": {"reward": "fork", "training": {"stps": 1}}}}, "runs.r.training.stps: unknown key"),
        ({"runs": {"r": {"reward": "fork", "training": {"grader": "nli"}}}}, "all runs share this setting"),
        ({"runs": {"r": {"reward": "standard", "beta": 2}}}, "has no precision"),
        ({"runs": {"r": {"reward": "fork", "aggregation": "mean", "beta": 2}}}, "`beta` does nothing"),
        ({"runs": {"r": {"reward": "holistic"}}}, "must compare responses, which `nli` cannot"),
        ({"runs": {"r": {"reward": "fork", "units": "model"}}}, "must choose units"),
        ({"runs": {"r": {"reward": "offline_criteria"}}}, "learns from a finished `standard` run"),
        ({"data": {"hb": {"source": "healthbench"}}}, "`hb` has no training prompts"),
        ({"evaluation": {"graders": ["gpt"]}}, "`gpt` is not under `graders`, which has nli"),
        ({"evaluation": {"graders": ["nli", "nli"]}}, "listed twice"),
        ({"evaluation": {"samples": 2}}, "set evaluation.temperature above 0"),
        ({"training": {"grader": None}}, "name the grader to train with"),
        ({"selection": {"candidates": ["nli"], "references": ["nli"]}}, "would judge itself"),
        ({"seeds": [1, 1]}, "two runs would share a folder"),
        ({"training": {"processes": 3}}, "whole groups"),
        ({"graders": {"g": {"model": "m"}}, "training": {"grader": "g", "gpus": 2}}, "training.grader_gpus"),
        ({"graders": {"g": HOSTED}, "spending_cap": 5}, "graders.g.price"),
        ({"compare_with_paper": True}, "are not the paper's: training.steps"),
    ],
)
def test_a_bad_config_names_the_key_and_the_fix(tmp_path, overrides, message):
    with pytest.raises(InputError) as raised:
        parse_study(study_config(tmp_path, **overrides))
    assert message in str(raised.value)


def test_a_key_pasted_into_the_config_is_not_echoed(tmp_path):
    with pytest.raises(InputError, match="api_key_env") as raised:
        parse_study(study_config(tmp_path, graders={"g": {**HOSTED, "api_key": "sk-secret"}}))
    assert "sk-secret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = save_config(tmp_path, study_config(tmp_path, note="café"))
    clean = load_study(path)
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert load_study(path) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: 1\nb: 2\na: 3\n", "`a` is given twice"), ("a: [1\n", "not valid YAML"), ("", "keys and values")],
)
def test_broken_yaml_is_refused(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_study(tmp_path / "config.yaml")


def test_an_exponent_is_a_number_in_untyped_options_too(tmp_path):
    path = save_config(tmp_path, study_config(tmp_path, training={"trl": {"adam_epsilon": "EPS"}}))
    path.write_text(path.read_text().replace("EPS", "1e-6"))
    assert load_study(path).training.trl == {"adam_epsilon": 1e-6}


def begin(study, run, grader):
    write_json(
        study.layout.manifest(run), {"grader": grader, "identity": run_identity(study, study.run(run))}
    )


def test_only_settings_that_decide_the_result_stop_a_begun_run(tmp_path):
    def check(**overrides):
        study = parse_study(study_config(tmp_path, **overrides))
        check_unchanged(study, study.run("fork"))

    begin(parse_study(study_config(tmp_path)), "fork", "nli")
    check(training={"minutes": 5, "micro_batch": 1}, evaluation={"prompts": 3}, graders={"g": HOSTED})
    with pytest.raises(InputError, match=r"(?s)reward.beta: 1.0 -> 2.0.*forkrl retire fork"):
        check(runs={"fork": {"reward": "fork", "beta": 2}})
    (tmp_path / "other.jsonl").write_text("{}\n")
    with pytest.raises(InputError, match=r"data\.path"):
        check(data={"words": {"path": str(tmp_path / "other.jsonl")}})


def test_the_selected_grader_is_fixed_once_training_begins(tmp_path):
    graders, selection = {"a": HOSTED, "b": HOSTED}, {"candidates": ["a", "b"], "references": ["nli"]}
    study = parse_study(
        study_config(tmp_path, graders=graders, selection=selection, training={"grader": None})
    )
    write_json(study.layout.selected, {"grader": "a"})
    begin(study, "fork", training_grader(study))
    study.layout.selected.write_text(json.dumps({"grader": "b"}))
    assert training_grader(study) == "a"
