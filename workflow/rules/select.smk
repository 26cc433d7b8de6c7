if study.selection:

    rule selection:
        """Measure each candidate grader against the references, and pick the training grader."""
        input:
            jobs.select().marker,


rule sample:
    input:
        wire.inputs(jobs.sample),
    output:
        touch(layout.sampled / DONE),
    log:
        layout.log("sample-{key}"),
    threads: wire.threads(jobs.sample)
    resources:
        **wire.resources(jobs.sample),
    shell:
        wire.marked_stage("sample")


rule judge:
    input:
        wire.inputs(jobs.judge),
    output:
        touch(layout.judged("{grader}") / DONE),
    log:
        layout.log("judge/{grader}-{key}"),
    wildcard_constraints:
        grader=one_of(study.graders.keys() - jobs.hosted),
    threads: wire.threads(jobs.judge)
    resources:
        **wire.resources(jobs.judge),
    shell:
        wire.marked_stage("judge", "--grader {wildcards.grader}")


use rule judge as judge_hosted with:
    localrule: True
    wildcard_constraints:
        grader=one_of(jobs.hosted),


rule select:
    localrule: True
    input:
        wire.inputs(jobs.select),
    output:
        touch(layout.selection / DONE),
    log:
        layout.log("select-{key}"),
    shell:
        wire.marked_stage("select")
