"""`forkrl grade`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from forkrl.cli import app
from forkrl.cli.grader_options import GraderOptions, with_grader_options


@app.command()
@with_grader_options
def grade(
    file: Annotated[Path, typer.Argument(help="One row a response: prompt, rubrics, response, reference.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables, the report and the cache.")],
    grader: GraderOptions,
    method: Annotated[
        Literal["credit", "direct", "both"],
        typer.Option(help="How necessity is judged: by FORK's credit, or by asking of each unit."),
    ] = "credit",
    units: Annotated[
        Literal["sentences", "paper", "lines", "model"], typer.Option(help="How a response is split.")
    ] = "sentences",
    cache: Annotated[bool, typer.Option(help="Keep the grader's answers, and reuse them.")] = True,
    show_private: Annotated[
        bool, typer.Option("--show-private", help="Show HealthBench's text in the report.")
    ] = False,
) -> None:
    """Grade a file of responses for recall and precision. It may be JSONL, JSON, Parquet or CSV."""
    import asyncio

    from forkrl.datasets import read_responses
    from forkrl.fingerprints import file_fingerprint
    from forkrl.grading.failures import EVALUATION_FAILURE_LIMIT, check_failure_rate
    from forkrl.grading.verdicts import Method
    from forkrl.report.html import grades_summary, write_grades_page
    from forkrl.stages.grade import grade_responses, grade_tables
    from forkrl.store.outfolder import claim_folder

    described = grader.described()
    methods: list[Method] = ["direct", "credit"] if method == "both" else [method]
    pairs = read_responses(file)
    inputs = {"file": file_fingerprint(file), "grader": described, "methods": methods, "units": units}
    with claim_folder(out, "grade", file) as folder:
        built = grader.build(out, cache=cache)
        try:
            graded = asyncio.run(grade_responses(built, pairs, methods, units))
        finally:
            folder.add_usage(built.take_usage())
        if retired := folder.publish(grade_tables(graded, built.name).rows, inputs):
            typer.echo(f"The earlier results in {out} differ, and are kept in {retired}", err=True)
        summary = grades_summary(out)
        page = write_grades_page(out, summary=summary, show_private=show_private)
    typer.echo(summary.markdown())
    typer.echo(f"Tables: {out / '*.parquet'}\nReport: {page}")
    for name in methods:
        check_failure_rate([item.outcomes[name] for item in graded], EVALUATION_FAILURE_LIMIT)
