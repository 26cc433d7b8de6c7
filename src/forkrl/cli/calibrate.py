"""`forkrl calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from forkrl.cli import app
from forkrl.cli.grader_options import GraderOptions, with_grader_options
from forkrl.errors import InputError


@app.command()
@with_grader_options
def calibrate(
    out: Annotated[Path, typer.Option(help="The folder for the table and the graders' answers.")],
    grader: GraderOptions,
    responses: Annotated[
        Path | None, typer.Option(help="Responses, as for `forkrl grade`, to compare with references on.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(help="A reference grader as MODEL@URL, or a YAML file of graders by name. Repeatable."),
    ] = None,
    expertqa: Annotated[
        Path | None,
        typer.Option(help="Sentences that people rated, in ExpertQA's form."),
    ] = None,
    llmbar: Annotated[
        Path | None,
        typer.Option(help="Pairs that people chose between, in LLMBar's form."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=2, help="Sample this many items from each file.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the sample and the intervals.")] = 0,
) -> None:
    """Measure a grader's agreement with reference graders and with people, beside its cost.

    Both protocols are always measured, whatever --protocol says.

    People's labels are at github.com/chaitanyamalaviya/ExpertQA and github.com/princeton-nlp/LLMBar.
    """
    import asyncio

    from forkrl.calibration import run
    from forkrl.calibration.trials import Bench, describe
    from forkrl.fingerprints import file_fingerprint, fingerprint
    from forkrl.store.files import write_json
    from forkrl.store.outfolder import claim_folder

    if bool(responses) != bool(reference):
        raise InputError("--responses and --reference go together: the references grade those responses")
    files = [file for file in (responses, expertqa, llmbar) if file]
    if not files:
        raise InputError("give --responses with --reference, or --expertqa, or --llmbar, or several")
    candidate, references = grader.settings(), run.read_references(reference or [])
    sources = run.read_sources(responses, expertqa, llmbar, limit, seed)
    inputs = {
        "grader": describe(candidate),
        "references": {name: describe(settings) for name, settings in references.items()},
        "files": {str(file): file_fingerprint(file) for file in files},
        "limit": limit,
        "seed": seed,
    }
    # Named by its inputs, so that several graders can be measured against one folder's references.
    name = f"calibration-{fingerprint(inputs)}"
    with claim_folder(out, "calibrate", files[0]) as folder:
        bench = Bench(folder, grader.spending_cap)
        result = asyncio.run(run.calibrate(bench, candidate, sources, references, seed))
        result.table.write(out / name)
        write_json(out / f"{name}.json", inputs)
    typer.echo(result.table.markdown())
    typer.echo(f"Table: {out / name}.md, .csv and .tex")
    result.check_failures()
