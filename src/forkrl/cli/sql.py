"""`forkrl sql`: any question about a study, in DuckDB's SQL."""

import sys
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from forkrl.cli import app
from forkrl.cli.options import DEFAULT_CONFIG
from forkrl.errors import InputError

_VIEWS = """
    select table_name as view, string_agg(column_name, ', ' order by column_index) as columns
    from duckdb_columns() where schema_name = 'main' and not internal group by view order by view
"""


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command()
def sql(
    query: Annotated[
        str | None,
        typer.Argument(help="The query, or - to read it from standard input. Leave it out to list views."),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(help=f"results/<study>, or an --out folder. By default, the study of {DEFAULT_CONFIG}."),
    ] = None,
    format: Annotated[Format, typer.Option(help="CSV and JSON give every row, unrounded.")] = Format.table,
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows that a table shows.")] = 100,
) -> None:
    """Query a study's tables with DuckDB. Start with "select * from summary"."""
    import duckdb

    from forkrl.report.table.query import print_csv, print_json, print_table
    from forkrl.store.views import connect, without_files

    text = _VIEWS if query is None else sys.stdin.read().removeprefix("\ufeff") if query == "-" else query
    # Every study has the same views, so listing them needs none.
    with without_files() if query is None else connect(results or _default_results()) as connection:
        try:
            if not connection.extract_statements(text):
                raise InputError("the query is empty: give one, or leave it out to list the views")
            found = connection.execute(text)
            names = [column[0] for column in found.description]
            rows = chain.from_iterable(iter(lambda: found.fetchmany(2048), []))
            if format == Format.table:
                print_table(names, rows, max_rows)
            else:
                (print_csv if format == Format.csv else print_json)(names, rows)
        except (duckdb.CatalogException, duckdb.BinderException) as error:
            raise InputError(
                f"{error}\n`forkrl sql` with no query lists the views and their columns."
            ) from None
        except duckdb.Error as error:
            raise InputError(str(error)) from None


def _default_results() -> Path:
    from forkrl.config.load import read_config

    if not DEFAULT_CONFIG.is_file():
        raise InputError(
            f"there is no {DEFAULT_CONFIG} here: give --results results/<study>, or an --out folder"
        )
    # Only these two keys matter, so a config that is being edited can still be queried.
    config = read_config(DEFAULT_CONFIG)
    return Path(str(config.get("results", "results")), str(config.get("study")))
