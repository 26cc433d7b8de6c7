"""Settings that are each valid, but cannot work together."""

from collections import Counter
from collections.abc import Iterator

from forkrl.config.study import Run, Study
from forkrl.config.training import TrainingSettings
from forkrl.errors import InputError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.rewards import reward_class
from forkrl.store.layout import BASE

STUDY_WIDE = ("grader", "max_prompt_tokens")
PAPER_POLICY = "Qwen/Qwen2.5-7B-Instruct"


def problems_in(study: Study) -> list[str]:
    if unknown := list(_unknown_names(study)):
        return unknown
    of_runs = (problem for run in study.all_runs.values() for problem in _run_problems(study, run))
    return list(dict.fromkeys([*_study_problems(study), *of_runs, *_paper_problems(study)]))


def _unknown_names(study: Study) -> Iterator[str]:
    graders: dict[str, list[str | None]] = {
        "training.grader": [study.training.grader],
        "evaluation.graders": [*study.evaluation.graders],
    }
    data: dict[str, list[str | None]] = {f"runs.{name}.data": [run.data] for name, run in study.runs.items()}
    data |= {f"data.{name}.also_test_on": [*dataset.also_test_on] for name, dataset in study.data.items()}
    if study.selection:
        graders["selection.candidates"] = [*study.selection.candidates]
        graders["selection.references"] = [*study.selection.references]
        data["selection.data"] = [study.selection.data]
    for section, known, uses in (("graders", study.graders, graders), ("data", study.data, data)):
        for where, names in uses.items():
            for name, count in Counter(filter(None, names)).items():
                if name not in known:
                    yield f"{where}: `{name}` is not under `{section}`, which has {', '.join(known)}"
                elif count > 1:
                    yield f"{where}: `{name}` is listed twice"


def _study_problems(study: Study) -> Iterator[str]:
    if not study.candidates:
        yield "training.grader: name the grader to train with, or add a `selection` that picks one"
    if study.selection and (both := set(study.selection.candidates) & set(study.selection.references)):
        yield f"selection: `{min(both)}` is both a candidate and a reference, so it would judge itself"
    if BASE in study.runs:
        yield f"runs.{BASE}: that name is kept for the untrained policy; choose another"
    if len(study.all_runs) < len(study.runs) * len(study.seeds):
        yield "seeds: two runs would share a folder; list each seed once, and name no run `<run>-seed<n>`"
    if study.evaluation.samples > 1 and not study.evaluation.temperature:
        yield "evaluation.samples: greedy samples are all alike; set evaluation.temperature above 0"
    for name, grader in study.graders.items():
        is_hosted = isinstance(grader, ChatGraderSettings) and not grader.is_served
        if study.spending_cap and is_hosted and getattr(grader, "price", None) is None:
            yield f"graders.{name}.price: spending_cap needs the price of each grader given by URL"


def _run_problems(study: Study, run: Run) -> Iterator[str]:
    where, settings, training = f"runs.{run.variant}", run.settings, run.training
    try:
        reward = reward_class(settings.reward)
    except InputError as error:
        yield f"{where}.reward: {error}"
        return
    for key in STUDY_WIDE:
        if key in settings.training:
            yield f"{where}.training.{key}: all runs share this setting; give it under `training`"
    if study.data[run.data].evaluation_only:
        yield f"{where}.data: `{run.data}` has no training prompts; list it in `also_test_on`"
    if not reward.uses_precision and (settings.beta != 1 or settings.aggregation != "f_beta"):
        yield f"{where}: `{settings.reward}` has no precision, so `beta` and `aggregation` would do nothing"
    if settings.aggregation == "mean" and settings.beta != 1:
        yield f"{where}: `beta` does nothing when `aggregation` is mean; remove one of them"
    if "unit_criteria" in reward.needs and study.standard_run(run.data) is None:
        yield f"{where}: `{settings.reward}` learns from a finished `standard` run on `{run.data}`; add one"
    needed = {*reward.abilities, *(["choose units"] if settings.units == "model" else [])}
    for name in study.candidates:
        grader = study.graders[name]
        if lacking := needed - grader.abilities:
            yield f"{where}: its grader must {min(lacking)}, which `{name}` cannot; train with a chat grader"
        is_served = isinstance(grader, ChatGraderSettings) and grader.is_served
        if is_served and training.gpus and training.grader_gpus < getattr(grader, "gpus", 1):
            yield f"training.grader_gpus: too few for one replica of `{name}`; raise it, or give a `base_url`"


def _paper_problems(study: Study) -> Iterator[str]:
    if not study.compare_with_paper:
        return
    paper = TrainingSettings().model_dump(exclude=TrainingSettings.operational)
    differing = [f"training.{key}" for key, value in paper.items() if getattr(study.training, key) != value]
    differing += ["policy"] * (study.policy != PAPER_POLICY)
    differing += ["evaluation.temperature"] * (study.evaluation.temperature > 0)
    differing += [f"data.{name}" for name, dataset in study.data.items() if dataset.source == "file"]
    if differing:
        yield f"compare_with_paper: set it to false, since these are not the paper's: {', '.join(differing)}"
