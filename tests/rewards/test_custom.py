import pytest
from support.shared import ROOT
from support.truth import TruthGrader

import forkrl
from forkrl.rewards import reward_class, reward_source

EXAMPLE = ROOT / "examples/padding_reward.py"
HEAD = "import forkrl\nclass Mine(forkrl.Reward):\n"


def call(name, *texts, **settings):
    function = forkrl.trl_reward(name, TruthGrader(), failure_limit=None, **settings)
    return function(["What helps?"] * len(texts), texts, rubrics=[["rest", "water"]] * len(texts))


def test_a_users_reward_gets_its_options_and_the_failure_rules():
    texts = ["Get rest. Colds pass. They do.", "Get rest and water.", "UNGRADABLE", "OUTAGE"]
    values = call(f"{EXAMPLE}:RecallLessPadding", *texts, options={"cost": 0.125})
    assert values == [0.25, 1, 0.25, None]
    assert reward_source(f"{EXAMPLE}:RecallLessPadding") == EXAMPLE and reward_source("fork") is None


def test_an_edited_file_is_read_again_and_may_hold_dataclasses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in (0.25, 0.75):
        (tmp_path / "mine.py").write_text(
            "from __future__ import annotations\nimport dataclasses\n"
            f"@dataclasses.dataclass\nclass Box:\n    value: float = {value}\n"
            f"{HEAD}    async def score(self, group, response): return forkrl.Score(Box().value)\n"
        )
        assert call("mine.py:Mine", "Rest.") == [value]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("", "forks", "there is no reward 'forks': use one of standard, "),
        ("", "mine.py", "my_file.py:Name"),
        ("", "other.py:Mine", "there is no file .*other.py"),
        ("def broken(:", "mine.py:Mine", "mine.py failed to load: SyntaxError.*line 1"),
        ("import nothing_such", "mine.py:Mine", "No module named 'nothing_such'"),
        (f"{HEAD}    pass", "mine.py:Mime", "has no Mime; the rewards it defines: Mine"),
        ("def Mine(): pass", "mine.py:Mine", "must be a subclass of forkrl.Reward"),
        (f"{HEAD}    pass", "mine.py:Mine", "must define `async def score"),
        (f"{HEAD}    def score(self, group, response): pass", "mine.py:Mine", "must define `async def score"),
    ],
)
def test_a_reward_that_cannot_load_says_why(tmp_path, monkeypatch, source, name, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(forkrl.InputError, match=message):
        reward_class(name)


@pytest.mark.parametrize("result", [forkrl.Score(float("nan")), forkrl.Score(None), 0.5, None])
def test_what_is_not_a_finite_score_never_reaches_the_trainer(result):
    class Broken(forkrl.Reward):
        async def score(self, group, response):
            return result

    with pytest.raises(forkrl.InputError, match=r"Broken\.score gave"):
        call(Broken, "Rest.")
