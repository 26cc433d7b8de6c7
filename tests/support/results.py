"""Reading and bending a store with pyarrow alone, so that tests do not lean on the views that they check."""

import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq

from forkrl.report.results import render


def stored(folder, table):
    return [
        row for path in sorted(folder.rglob(f"{table}.parquet")) for row in pq.read_table(path).to_pylist()
    ]


def last_evaluation(study, run, dataset="medical", grader="reference"):
    return study.layout.evaluation(run, dataset, grader) / f"step-{study.evaluated_steps(run)[-1]}"


def rewrite(folder, table, change):
    """`change` takes the table's rows and returns the new ones."""
    path = folder / f"{table}.parquet"
    old = pq.read_table(path)
    pq.write_table(pa.Table.from_pylist(change(old.to_pylist()), old.schema), path)


def rendered(study, *names):
    return {result.name: shown for result, shown in render(study, names or None)}


def csv_rows(table, **keys):
    """The rows of a table's CSV file that have these keys, with numbers as numbers and blanks as None."""
    rows = csv.DictReader(io.StringIO(table.csv()))
    typed = [{name: _typed(text) for name, text in row.items()} for row in rows]
    return [row for row in typed if all(row[name] == value for name, value in keys.items())]


def csv_row(table, **keys):
    (row,) = csv_rows(table, **keys)
    return row


def _typed(text):
    try:
        return float(text)
    except ValueError:
        return text or None
