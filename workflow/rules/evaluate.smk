rule evaluate:
    input:
        wire.inputs(jobs.evaluate),
    output:
        touch(layout.evaluation("{run}", "{dataset}", "{grader}") / DONE),
    log:
        layout.log("evaluate/{run}/{dataset}/{grader}-{key}"),
    wildcard_constraints:
        grader=one_of(study.graders.keys() - jobs.hosted),
    # The longest jobs go first, so that no core waits at the end: training, then rollout and this.
    priority: 1
    threads: wire.threads(jobs.evaluate)
    resources:
        **wire.resources(jobs.evaluate),
    shell:
        wire.marked_stage("evaluate", "--run {wildcards.run} --dataset {wildcards.dataset} --grader {wildcards.grader}")


use rule evaluate as evaluate_hosted with:
    localrule: True
    wildcard_constraints:
        grader=one_of(jobs.hosted),


rule control:
    localrule: TRAINING_GRADER_IS_HOSTED
    input:
        wire.inputs(jobs.control),
    output:
        touch(layout.evaluation("{run}", "{dataset}", "_control") / DONE),
    log:
        layout.log("control/{run}/{dataset}-{key}"),
    threads: wire.threads(jobs.control)
    resources:
        **wire.resources(jobs.control),
    shell:
        wire.marked_stage("control", "--run {wildcards.run} --dataset {wildcards.dataset}")


rule removal:
    localrule: TRAINING_GRADER_IS_HOSTED
    input:
        wire.inputs(jobs.removal),
    output:
        touch(layout.removal("{dataset}") / DONE),
    log:
        layout.log("removal/{dataset}-{key}"),
    threads: wire.threads(jobs.removal)
    resources:
        **wire.resources(jobs.removal),
    shell:
        wire.marked_stage("removal", "--dataset {wildcards.dataset}")


rule audit_grader:
    localrule: TRAINING_GRADER_IS_HOSTED
    input:
        wire.inputs(jobs.audit),
    output:
        touch(layout.audit / DONE),
    log:
        layout.log("audit-{key}"),
    threads: wire.threads(jobs.audit)
    resources:
        **wire.resources(jobs.audit),
    shell:
        wire.marked_stage("audit")


rule audit:
    """Test whether the rewards can be gamed with the training grader. It trains nothing."""
    input:
        jobs.audit().marker,
