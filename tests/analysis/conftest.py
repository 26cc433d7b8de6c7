import pytest
from support.results import rendered
from support.store import CONFIG, synthetic_store

from forkrl.analysis.catalogue import results

RUNS = {
    "standard": {"reward": "standard"},
    "fork": {"reward": "fork"},
    "fork_b1.25": {"reward": "fork", "beta": 1.25},
    "fork_lines": {"reward": "fork", "units": "lines"},
    "short": {"reward": "length_penalty"},
}


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    """Two seeds, two samples a prompt, two splits and many failures. Tests only read it."""
    return synthetic_store(
        tmp_path_factory.mktemp("results"),
        runs=RUNS,
        seeds=[0, 1],
        failure_rate=0.1,
        compare_with_paper=True,
        data={**CONFIG["data"], "medical": {**CONFIG["data"]["medical"], "dev": 5}},
        evaluation={
            **CONFIG["evaluation"],
            "prompts": 30,
            "curve_prompts": 34,
            "samples": 2,
            "temperature": 1,
        },
    )


@pytest.fixture(scope="package")
def tables(study):
    return rendered(study, *(result.name for result in results(study) if result.name.startswith("table")))
