"""What the tables of policies share: the columns that name a policy, and the notes on method."""

from collections.abc import Iterable, Sequence

from forkrl.analysis.measurements import Panel
from forkrl.analysis.policies import Policy
from forkrl.config.study import Study
from forkrl.report.table import Cell, Column, Marked
from forkrl.rewards import BUILT_IN

POLICY = [Column("run", "Policy"), Column("reward"), Column("origin"), Column("n_seeds")]
JUDGES = {
    "ratings": "The ratings judge rates both responses from 1 to 7; the mean over both orders decides.",
    "choice": "The choice judge picks a response or a tie; a win or loss needs both orders to agree.",
}
OURS = "A policy marked (ours) is a control that the paper does not have."


def named(policy: Policy) -> dict[str, Cell]:
    in_paper = policy.reward in BUILT_IN or not policy.runs
    return {
        "run": Marked(policy.name, "ours") if policy.is_ours else policy.name,
        "reward": policy.reward,
        "origin": "ours" if policy.is_ours else "paper" if in_paper else "user",
        "n_seeds": len(policy.runs) or None,
    }


def method_notes(study: Study, panels: Sequence[Panel]) -> list[str]:
    shown = [policy for panel in panels for policy in panel.policies]
    notes = [
        "Brackets hold 95% bootstrap intervals over prompts. Failed grades are counted, and are in no mean."
    ]
    if len({policy.name for policy in shown}) > 1:
        notes[0] += " Differences are paired, on the prompts where both policies have a grade."
    if any(len(policy.runs) > 1 for policy in shown):
        notes.append(
            f"Each policy's {len(study.seeds)} seeds are pooled. After ± comes the standard deviation of "
            "their means, which the intervals do not cover."
        )
    if any(policy.is_ours for policy in shown):
        notes.append(OURS)
    evaluation = study.evaluation
    decoding = f"{evaluation.samples} a prompt at temperature {evaluation.temperature:g}"
    sampling = f"Responses: {decoding if evaluation.temperature else 'greedy'}, from {study.policy}."
    return [*notes, f"{sampling} {grader_note(study, (panel.grader for panel in panels))}"]


def grader_note(study: Study, names: Iterable[str]) -> str:
    described = []
    for name in dict.fromkeys(names):
        grader = study.graders[name]
        how = f"{grader.protocol} protocol" if grader.kind == "chat" else "NLI"
        described.append(f"{name} is {grader.model} ({how})")
    return f"Grader{'s' * (len(described) > 1)}: {'; '.join(described)}." if described else ""
