rule downloads:
    """Download every model and prepare every data set, so that later jobs need no network."""
    input:
        markers([*map(jobs.fetch, jobs.downloads), *map(jobs.data, study.data)]),


rule fetch:
    localrule: True
    output:
        touch(layout.models / "{model}" / DONE),
    log:
        layout.log("fetch/{model}-{key}"),
    wildcard_constraints:
        model=one_of(jobs.downloads),
    params:
        model=lambda wildcards: jobs.downloads[wildcards.model][0],
        revision=lambda wildcards: f"--revision={jobs.downloads[wildcards.model][1] or ''}",
    shell:
        wire.marked_stage("fetch", "--model {params.model:q} {params.revision:q}")


rule data:
    localrule: True
    input:
        wire.inputs(jobs.data),
    output:
        touch(layout.data("{dataset}") / DONE),
    log:
        layout.log("data/{dataset}-{key}"),
    shell:
        wire.marked_stage("data", "--dataset {wildcards.dataset}")
