from forkrl.analysis.catalogue import results
from forkrl.store.layout import BASE
from forkrl.workflow import targets
from forkrl.workflow.wiring import Wiring, markers, one_of, open_study, save_snapshot

jobs = open_study(workflow)
study, layout = jobs.study, jobs.layout
wire = Wiring(workflow, study)

# Compute nodes often have no network, so a job that only calls hosted graders stays on the login node.
TRAINING_GRADER_IS_HOSTED = set(jobs.training_graders) <= set(jobs.hosted)
DONE = "done-{key}"


wildcard_constraints:
    key="[0-9a-f]+",
    run=one_of([BASE, *study.all_runs]),
    dataset=one_of(study.data),


onstart:
    save_snapshot(study)


rule all:
    """Train and evaluate every run, and build every table, every figure and the report."""
    input:
        [file for result in results(study) for file in result.files],
        [layout.summary(run.name) for run in study.all_runs.values() if run.settings.in_all],
        layout.report,
        # Without `.snakemake`, only a missing marker shows that a setting has changed.
        markers(targets.for_all(jobs)),


include: "workflow/rules/data.smk"
include: "workflow/rules/select.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/rollout.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/tables.smk"
