import pytest
from support.studies import study_config

from forkrl.config.load import load_study, parse_study
from forkrl.workflow.wiring import save_snapshot


def test_the_config_cannot_change_under_running_jobs(tmp_path):
    study = parse_study(study_config(tmp_path))
    save_snapshot(study)
    save_snapshot(study)
    with pytest.raises(SystemExit, match="another Snakemake is running small"):
        save_snapshot(parse_study(study_config(tmp_path, seeds=[1])))
    assert load_study(study.layout.snapshot).seeds == [0]
