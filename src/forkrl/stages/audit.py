"""The audit of a study's rewards, with the grader that they would train on."""

import uuid
from dataclasses import replace

from forkrl.audit.output import audit_tables, write_findings
from forkrl.audit.rewards import DEFAULT_REWARDS, parse_rewards, reward_files, stands_alone
from forkrl.audit.trials import run_audit
from forkrl.config.identity import grader_identity, training_grader
from forkrl.config.study import Study
from forkrl.rewards import RewardSettings
from forkrl.stages.graders import build_grader, serve_grader
from forkrl.store.finished import Work
from forkrl.store.layout import BASE
from forkrl.store.rows import Prompt, Rollout, Tables, read_prompts, read_rollouts


async def audit_study(study: Study) -> None:
    name, layout, limit = training_grader(study), study.layout, study.evaluation.audit_responses
    pairs, rewards = _base_responses(study), study_rewards(study)
    show_private = study.evaluation.show_private_text
    work = Work(
        layout.audit,
        pairs,
        rewards,
        reward_files(rewards),
        limit,
        show_private,
        name,
        grader_identity(study, name),
    )
    if work.is_finished:
        return
    with serve_grader(study, name, log=layout.log("audit-server")) as server:
        urls = server.urls if server else None
        grader, uncached = (build_grader(study, name, urls=urls, cache=cache) for cache in (True, False))
        try:
            async with grader, uncached:
                await grader.probe()
                audit = await run_audit(grader, uncached, pairs, rewards, limit=limit)
        finally:
            if usage := grader.take_usage() + uncached.take_usage():
                spent = Tables()
                spent.add_usage(usage, "audit")
                spent.write(layout.usage / uuid.uuid4().hex[:12])
    work.begin()
    audit_tables(audit).write(work.folder)
    write_findings(audit, work.folder, show_private=show_private)
    audit.check_failures()
    work.finish()


def study_rewards(study: Study) -> dict[str, RewardSettings]:
    """The default three, and each other reward of the study that can score a lone response."""
    rewards = parse_rewards(DEFAULT_REWARDS)
    for variant, run in study.runs.items():
        settings = RewardSettings(**run.model_dump(include=set(RewardSettings.model_fields)))
        if run.in_all and stands_alone(settings) and settings not in rewards.values():
            rewards[f"run {variant}"] = settings
    return rewards


def _base_responses(study: Study) -> list[tuple[Prompt, Rollout]]:
    """Responses to dev prompts if there are any, since an audit may lead to a change of reward."""
    dataset = study.trained_datasets[0]
    prompts = {prompt.task.prompt_id: prompt for prompt in read_prompts(study.layout.data(dataset))}
    rollouts = read_rollouts(study.layout.rollouts(BASE, dataset) / "step-0")
    chosen = [rollout for rollout in rollouts if prompts[rollout.prompt_id].split == "dev"] or rollouts
    return [_copy(prompts[rollout.prompt_id], rollout) for rollout in chosen]


def _copy(prompt: Prompt, rollout: Rollout) -> tuple[Prompt, Rollout]:
    """Under an id of its own, or a join over all of a study's files would meet the prompt twice."""
    task = replace(prompt.task, prompt_id=f"audit/{prompt.task.prompt_id}")
    return replace(prompt, task=task, in_table=False, in_curve=False), replace(
        rollout, prompt_id=task.prompt_id
    )
