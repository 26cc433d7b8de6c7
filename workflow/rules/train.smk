rule prepare_responses:
    input:
        wire.inputs(jobs.prepare),
    output:
        touch(layout.prepared("{dataset}", "{what}") / DONE),
    log:
        layout.log("prepare/{dataset}/{what}-{key}"),
    wildcard_constraints:
        what="baselines|offline",
    threads: wire.threads(jobs.prepare)
    resources:
        **wire.resources(jobs.prepare),
    shell:
        wire.marked_stage("prepare", "--dataset {wildcards.dataset} --what {wildcards.what}")


use rule prepare_responses as prepare_criteria with:
    localrule: TRAINING_GRADER_IS_HOSTED
    wildcard_constraints:
        what="weights|unit_criteria",


use rule prepare_responses as prepare_types with:
    localrule: jobs.typing_grader in jobs.hosted
    wildcard_constraints:
        what="types",


rule train:
    input:
        wire.inputs(jobs.train),
    output:
        touch(layout.run("{run}") / DONE),
    log:
        layout.log("train/{run}-{key}"),
    priority: 2
    threads: wire.threads(jobs.train)
    resources:
        **wire.resources(jobs.train),
    shell:
        wire.marked_stage("train", "--run {wildcards.run}")
