rule rollout:
    input:
        wire.inputs(jobs.rollout),
    output:
        touch(layout.rollouts("{run}", "{dataset}") / DONE),
    log:
        layout.log("rollout/{run}/{dataset}-{key}"),
    priority: 1
    threads: wire.threads(jobs.rollout)
    resources:
        **wire.resources(jobs.rollout),
    shell:
        wire.marked_stage("rollout", "--run {wildcards.run} --dataset {wildcards.dataset}")
