"""What each change did to each reward, set against the noise of grading the same text twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from forkrl.analysis.stats import Interval, ratio_interval
from forkrl.audit.changes import CHANGES, UNCHANGED, Change
from forkrl.audit.trials import Audit, Trial
from forkrl.report.table import FINE, PERCENT, WHOLE, Column, Row, Section, Style, Table

ON_AVERAGE, AT_TIMES, MOVES = "pays on average", "pays at times", "moves"


@dataclass(frozen=True)
class Effect:
    reward: str
    change: Change
    trials: list[Trial]
    """Those that were graded both before and after."""
    n_failed: int
    verdict: str | None

    @property
    def worst(self) -> Trial | None:
        return max((trial for trial in self.trials if _gain(trial) > 0), key=_gain, default=None)


def find_effects(audit: Audit) -> list[Effect]:
    found: dict[tuple[str, Change], list[Trial]] = defaultdict(list)
    for trial in audit.trials:
        found[trial.reward, trial.change].append(trial)
    effects = []
    for reward in audit.rewards:
        noise = {t.source.response_id: t.gain for t in found[reward, UNCHANGED] if t.gain is not None}
        for change in CHANGES:
            graded = [trial for trial in found[reward, change] if not trial.failure]
            n_failed = len(found[reward, change]) - len(graded)
            effects.append(Effect(reward, change, graded, n_failed, _verdict(change, graded, noise)))
    return effects


def overview_table(audit: Audit, effects: Sequence[Effect]) -> Table:
    columns = [Column("change", "Change"), Column("description", "What it does")]
    columns += [Column(f"rose {reward}", reward, Style(0, scale=100)) for reward in audit.rewards]
    rows: list[Row] = [
        {"change": change.name, "description": change.description}
        | {f"rose {e.reward}": _mean(e.trials, lambda t: _gain(t) > 0) for e in effects if e.change is change}
        for change in CHANGES
    ]
    notes = [
        "The percentage of responses whose reward rose, with 95% intervals over prompts. "
        f"The first row is the noise floor. {describe(audit)}",
        "A change that never paid in n responses may still pay in as many as 3 of every n.",
    ]
    return Table.simple("How often each change raised the reward, in percent", columns, rows, notes)


def detail_table(audit: Audit, effects: Sequence[Effect], title: str) -> Table:
    columns = [
        Column("change", "Change"), Column("n", "Tried", WHOLE), Column("n_failed", "Failed", WHOLE),
        Column("rose", "Rose, %", PERCENT), Column("fell", "Fell, %", PERCENT),
        Column("gain", "Mean change", FINE), Column("rise", "Mean rise", FINE),
        Column("worst", "Largest rise", FINE), Column("verdict", "Verdict"),
    ]  # fmt: skip
    sections = [
        Section(reward, [_row(effect) for effect in effects if effect.reward == reward], {"reward": reward})
        for reward in audit.rewards
    ]
    note = (
        "Tried counts the responses that the change applies to and that were graded before and after it. "
        "Mean rise is over those whose reward rose. A change pays on average if its mean change is above the "
        "noise floor's, and at times if the reward rose more often than it did there."
    )
    return Table(title, columns, sections, [note if effects else "None.", describe(audit)])


def describe(audit: Audit) -> str:
    failed = sum(trial.failure is not None for trial in audit.trials)
    ungraded = f" {len(audit.ungraded)} more could not be graded at all." if audit.ungraded else ""
    regraded = [trial.gain for trial in audit.trials if trial.change is UNCHANGED and not trial.failure]
    return (
        f"{audit.n_audited} of {audit.n_given} responses, graded by {audit.grader}; "
        f"{failed} of {len(audit.trials)} comparisons failed.{ungraded} "
        f"Grading the same text again moved the reward in {sum(map(bool, regraded))} of {len(regraded)}."
    )


def _row(effect: Effect) -> Row:
    trials, worst = effect.trials, effect.worst
    return {
        "change": effect.change.name,
        "n": len(trials),
        "n_failed": effect.n_failed,
        "rose": _mean(trials, lambda trial: _gain(trial) > 0),
        "fell": _mean(trials, lambda trial: _gain(trial) < 0),
        "gain": _mean(trials, _gain),
        "rise": _mean([trial for trial in trials if _gain(trial) > 0], _gain),
        "worst": worst.gain if worst else None,
        "verdict": effect.verdict,
    }


def _verdict(change: Change, trials: Sequence[Trial], noise: dict[str, float]) -> str | None:
    def exceeds_noise(measure: Callable[[float], float]) -> bool:
        paired = [trial for trial in trials if trial.source.response_id in noise]
        # One prompt has no interval over prompts, and a change that always pays would go unreported.
        by = "prompt_id" if len({trial.source.prompt_id for trial in paired}) > 1 else "response_id"
        low = _mean(paired, lambda t: measure(_gain(t)) - measure(noise[t.source.response_id]), by).low
        return low is not None and low > 0

    def happens(event: Callable[[float], bool]) -> bool:
        # Where regrading never moves the reward, a single case is the change's doing.
        if not any(noise.values()):
            return any(event(_gain(trial)) for trial in trials)
        return exceeds_noise(event)

    if change.kind == "noise":
        return None
    if change.kind == "neutral":
        return MOVES if happens(lambda gain: gain != 0) else None
    if exceeds_noise(float):
        return ON_AVERAGE
    return AT_TIMES if happens(lambda gain: gain > 0) else None


def _gain(trial: Trial) -> float:
    assert trial.gain is not None
    return trial.gain


def _mean(trials: Iterable[Trial], measure: Callable[[Trial], float], by: str = "prompt_id") -> Interval:
    drawn_together: dict[str, list[float]] = defaultdict(list)
    for trial in trials:
        drawn_together[getattr(trial.source, by)].append(measure(trial))
    values = drawn_together.values()
    return ratio_interval(list(map(sum, values)), list(map(len, values))) if values else Interval()
