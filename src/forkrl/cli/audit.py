"""`forkrl audit`, and the same as a stage of a study."""

from pathlib import Path
from typing import Annotated

import typer

from forkrl.cli import app, stage
from forkrl.cli.grader_options import GraderOptions, with_grader_options
from forkrl.cli.options import ConfigFile


@app.command()
@with_grader_options
def audit(
    file: Annotated[Path, typer.Argument(help="One row a response: prompt, rubrics, response, reference.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables, the report and the cache.")],
    grader: GraderOptions,
    reward: Annotated[
        list[str] | None,
        typer.Option(
            help="A reward and its settings, such as fork,beta=1.25 or my_file.py:Name. Repeat for more. "
            "By default: standard, fork with the paper's units, and fork."
        ),
    ] = None,
    responses: Annotated[
        int, typer.Option(min=1, help="The most responses to sample. Each is graded 30 times a reward.")
    ] = 40,
    seed: Annotated[int, typer.Option(help="Seeds the sample.")] = 0,
    cache: Annotated[bool, typer.Option(help="Keep the grader's answers, and reuse them.")] = True,
    show_private: Annotated[
        bool, typer.Option("--show-private", help="Show HealthBench's text in the report.")
    ] = False,
) -> None:
    """Change responses in ways that make them no better, and report where the reward rises."""
    import asyncio

    from forkrl.audit.output import audit_tables, write_findings
    from forkrl.audit.rewards import DEFAULT_REWARDS, parse_rewards, reward_files
    from forkrl.audit.trials import Audit, run_audit
    from forkrl.datasets import read_responses
    from forkrl.fingerprints import file_fingerprint
    from forkrl.store.layout import Layout
    from forkrl.store.outfolder import claim_folder

    rewards = parse_rewards(reward or DEFAULT_REWARDS)
    described = grader.described()
    pairs = read_responses(file)
    inputs = {
        "file": file_fingerprint(file), "grader": described, "rewards": list(rewards),
        "reward_files": reward_files(rewards), "responses": responses, "seed": seed,
    }  # fmt: skip
    with claim_folder(out, "audit", file) as folder:
        built, uncached = grader.build(out, cache=cache), grader.build(out, cache=False)

        async def run() -> Audit:
            async with built, uncached:
                await built.probe()
                return await run_audit(built, uncached, pairs, rewards, limit=responses, seed=seed)

        try:
            found = asyncio.run(run())
        finally:
            folder.add_usage(built.take_usage() + uncached.take_usage())
        if retired := folder.publish(audit_tables(found).rows, inputs):
            typer.echo(f"The earlier results in {out} differ, and are kept in {retired}", err=True)
        paying = write_findings(found, out, show_private=show_private)
    # With too many failures, a short list of changes that pay would pass for good news.
    found.check_failures()
    typer.echo(paying.markdown())
    typer.echo(f"Tables: {out / '*.parquet'}, {Layout(out).tables}\nReport: {Layout(out).report}")


@stage.command("audit")
def audit_stage(config: ConfigFile) -> None:
    """Audit the study's rewards with its training grader, on the base policy's responses."""
    import asyncio

    from forkrl.config.load import load_study
    from forkrl.stages.audit import audit_study

    asyncio.run(audit_study(load_study(config)))
