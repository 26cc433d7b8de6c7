import pytest
from support.tiny import tiny_policy
from support.truth import TruthGrader


@pytest.fixture(scope="session")
def policy(tmp_path_factory):
    return tiny_policy(tmp_path_factory.mktemp("policy"))


@pytest.fixture
def grader(monkeypatch):
    """Stands in for the study's grader, in this process."""
    truth = TruthGrader("judge")
    for module in ("forkrl.training.fit", "forkrl.stages.graders"):
        monkeypatch.setattr(f"{module}.build_grader", lambda *_, **__: truth)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    return truth
