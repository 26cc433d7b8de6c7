import pytest
from support.store import CONFIG

from forkrl.analysis.catalogue import result, results
from forkrl.config.study import Study
from forkrl.errors import InputError


def configured(**changes):
    return Study.model_validate({**CONFIG, **changes})


def names(study):
    return {found.name for found in results(study)}


def test_an_ablation_needs_only_the_runs_that_differ_in_that_setting():
    runs = {
        "standard": {"reward": "standard"},
        "fork": {"reward": "fork"},
        "mean": {"reward": "fork", "aggregation": "mean"},
        "b2": {"reward": "fork", "beta": 2, "training": {"micro_batch": 1}},
        "slow": {"reward": "fork", "beta": 3, "training": {"learning_rate": 1e-7}},
        "generic": {"reward": "generic_criteria"},
        "lines": {"reward": "generic_criteria", "units": "lines"},
    }
    study = configured(runs=runs)
    assert result(study, "table_aggregation").evaluated == [
        (run, "medical") for run in ("fork", "mean", "b2")
    ]
    assert result(study, "table_units").evaluated == [("generic", "medical"), ("lines", "medical")]
    assert result(study, "figure_removal").evaluated == [("standard", "medical")]


def test_seeds_are_no_ablation_and_a_run_outside_all_is_in_no_result():
    study = configured(
        seeds=[0, 1], runs={**CONFIG["runs"], "b2": {"reward": "fork", "beta": 2, "in_all": False}}
    )
    assert not {"table_aggregation", "table_units"} & names(study)
    assert not any(run.startswith("b2") for found in results(study) for run, _ in found.evaluated)


def test_only_results_that_can_be_built_are_listed():
    evaluation = {"graders": ["reference"], "control": False, "judges": ["choice"]}
    study = configured(evaluation=evaluation, training={"grader": "small"}, runs={"fork": {"reward": "fork"}})
    assert names(configured()) - names(study) == {
        "table_control", "table_selection", "table_quality", "table_agreement", "table_removal",
        "figure_removal", "figure_checkpoints",
    }  # fmt: skip
    assert "table_published" in names(configured(compare_with_paper=True)) - names(configured())


def test_any_data_set_name_gives_a_rule_name_and_files_of_its_own():
    data = {name: {"path": "x"} for name in ("my-set.v2", "my_set_v2", "My_Set_V2", "cost")}
    found = results(
        configured(data=data, runs={f"run{i}": {"reward": "fork", "data": d} for i, d in enumerate(data)})
    )
    files = [str(file).lower() for each in found for file in each.files]
    assert all(each.name.isidentifier() for each in found)
    assert len(files) == len(set(files))


def test_an_unknown_result_lists_the_known_ones():
    with pytest.raises(InputError, match=r"no result 'table_1'.*table_medical"):
        result(configured(), "table_1")
