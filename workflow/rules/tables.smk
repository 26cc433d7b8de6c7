for result in results(study):
    needed = targets.for_result(jobs, result)

    rule:
        name: result.name
        localrule: True
        input:
            markers(needed),
        output:
            result.files,
        log:
            layout.log(f"results/{result.name}"),
        params:
            state=targets.watch(needed, study),
        shell:
            wire.stage("result", "--name {rule}")

    workflow.get_rule(result.name).docstring = result.description


rule summary:
    localrule: True
    input:
        lambda wildcards: markers(targets.for_summary(jobs, wildcards.run)),
    output:
        layout.summary("{run}"),
    log:
        layout.log("summary/{run}"),
    params:
        state=lambda wildcards: targets.watch(targets.for_summary(jobs, wildcards.run), study.note)(wildcards),
    shell:
        wire.stage("summary", "--run {wildcards.run}")


rule report:
    """One page with every table and figure, and a viewer of graded answers."""
    localrule: True
    input:
        markers(targets.for_all(jobs)),
    output:
        layout.report,
    log:
        layout.log("report"),
    params:
        state=targets.watch(targets.for_all(jobs), study),
    shell:
        wire.stage("report")
