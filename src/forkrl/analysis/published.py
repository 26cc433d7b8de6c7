"""Numbers that the paper reports (arXiv:2610.33512). Those known to us only at second hand are left out."""

from dataclasses import dataclass

from forkrl.config.study import Run, Study
from forkrl.datasets.settings import Source

COVERAGE_REWARDS = ("standard", "universal", "reweighted", "online_rubrics")
UNNECESSARY_UNITS = 0.51


@dataclass(frozen=True)
class Claim:
    source: Source
    rewards: tuple[str, ...]
    """Of several, the number is the best one's."""
    measure: str
    """Presence and absence are less the base model's, and `n_chars` is a share of the standard reward's."""
    value: float
    betas: tuple[float, ...] = (1.0,)
    """Of several, we do not know which the number belongs to."""

    @property
    def subject(self) -> str:
        if len(self.rewards) > 1:
            return "the best coverage reward"
        if self.measure == "n_chars":
            return "fork at beta 1.25, as 2.1 times shorter"
        return self.rewards[0] + ", beta not known to us" * (len(self.betas) > 1)

    def is_about(self, run: Run) -> bool:
        settings = run.settings
        as_published = settings.aggregation == "f_beta" and settings.units != "lines"
        return as_published and settings.reward in self.rewards and settings.beta in self.betas


CLAIMS = (
    Claim("rubrichub_medical", ("standard",), "recall", 0.357),
    Claim("rubrichub_medical", ("standard",), "precision", 0.255),
    Claim("rubrichub_medical", ("standard",), "win_rate", 0.031),
    Claim("rubrichub_medical", ("standard",), "presence", 0.150),
    Claim("rubrichub_medical", ("standard",), "absence", -0.032),
    Claim("rubrichub_medical", ("fork",), "recall", 0.325),
    Claim("rubrichub_medical", ("fork",), "precision", 0.532),
    Claim("rubrichub_medical", ("fork",), "win_rate", 0.680),
    Claim("rubrichub_medical", ("fork",), "n_chars", 1 / 2.1, betas=(1.25,)),
    Claim("healthbench", ("standard",), "win_rate", 0.071),
    Claim("healthbench", COVERAGE_REWARDS, "win_rate", 0.221),
    Claim("healthbench", ("fork",), "win_rate", 0.741, betas=(1.0, 1.25)),
    Claim("rubrichub_science", COVERAGE_REWARDS, "win_rate", 0.425),
    Claim("rubrichub_science", ("fork",), "win_rate", 0.615, betas=(1.0, 1.25)),
    Claim("researchqa", COVERAGE_REWARDS, "win_rate", 0.266),
    Claim("researchqa", ("fork",), "win_rate", 0.671, betas=(1.0, 1.25)),
)


def claims_on(study: Study, dataset: str) -> list[Claim]:
    return [claim for claim in CLAIMS if claim.source == study.data[dataset].source]


def is_published(study: Study, run: str, dataset: str) -> bool:
    return any(claim.is_about(study.run(run)) for claim in claims_on(study, dataset))
