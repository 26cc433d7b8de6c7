"""DuckDB views over the tables below a folder."""

import glob
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from pathlib import Path

import duckdb
import pyarrow as pa

from forkrl.errors import InputError
from forkrl.store.files import check_format
from forkrl.store.layout import Layout
from forkrl.store.schemas import FORMAT_KEY, SCHEMAS

Folder = tuple[str, ...]
"""A folder's path below the root."""

_SKIPPED = {"retired", "cache", "logs", "spending", "models"}
_SKIPPED_IN_A_RUN = {"checkpoints", "models"}
_TYPES = {pa.string(): "varchar", pa.int32(): "integer", pa.float64(): "double", pa.bool_(): "boolean"}


def connect(root: Path, keep: Callable[[Folder], bool] = lambda folder: True) -> duckdb.DuckDBPyConnection:
    """Open the tables of a study or of an `--out` folder, as they are now. `keep` can leave folders out."""
    if not root.is_dir():
        raise InputError(
            f"there is no folder at {root}: give results/<study>, or the --out folder of a command"
        )
    found = _find(root.resolve(), keep)
    if not any(found.values()):
        raise InputError(f"{root} holds no tables yet")
    connection = duckdb.connect()
    try:
        _check_formats(connection, found)
        _create_views(connection, found)
    except (duckdb.InvalidInputException, duckdb.IOException, duckdb.BinderException) as error:
        raise InputError(f"a table under {root} cannot be read: {str(error).splitlines()[0]}") from error
    return connection


def without_files() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    _create_views(connection, {table: {} for table in SCHEMAS})
    return connection


def sql_file(name: str) -> str:
    return (files("forkrl.analysis") / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def _find(root: Path, keep: Callable[[Folder], bool]) -> dict[str, dict[Folder, str]]:
    found: dict[str, dict[Folder, str]] = {table: {} for table in SCHEMAS}
    snapshot = Layout(root).snapshot
    for path, children, names in os.walk(root, followlinks=True):
        folder = Path(path).relative_to(root).parts
        if snapshot.name in names and not snapshot.exists():
            # Studies share the names of runs and responses, so their rows would be mixed up.
            raise InputError(f"{root} holds whole studies: give one of them, such as {path}")
        in_a_run = len(folder) == 2 and folder[0] == "runs"
        skipped = _SKIPPED_IN_A_RUN if in_a_run else () if folder else _SKIPPED
        children[:] = sorted(
            name for name in children if name not in skipped and name[0] != "." and keep((*folder, name))
        )
        for name in names:
            if name.endswith(".parquet") and (table := name.removesuffix(".parquet")) in found:
                found[table][folder] = str(Path(path, name))
    return found


def _check_formats(connection: duckdb.DuckDBPyConnection, found: dict[str, dict[Folder, str]]) -> None:
    """One file stands for each run or stage, as a study can have tens of thousands."""
    sample = {folder[:2]: path for paths in found.values() for folder, path in paths.items()}
    if sample:
        query = f"from parquet_kv_metadata({_list(sample.values())}) where key = '{FORMAT_KEY.decode()}'"
        for path, _, version in connection.execute(query).fetchall():
            check_format(Path(path), int(version))


def _create_views(connection: duckdb.DuckDBPyConnection, found: dict[str, dict[Folder, str]]) -> None:
    # Training rollouts are nearly all of a store, so the views of evaluation never open their files.
    connection.execute("create schema outside_training")
    for table in ("responses", "scores", "criterion_grades", "unit_grades"):
        paths = [path for folder, path in found[table].items() if not _trained_run(folder)]
        connection.execute(f"create view outside_training.{table} as {_scan(table, paths)}")
    scans = {table: _scan(table, list(paths.values())) for table, paths in found.items()}
    for table in ("prompts", "criteria"):
        scans[table] = _data_first(table, found[table])
    scans["criteria"] = sql_file("criteria").format(stored=scans["criteria"], types=scans["criterion_types"])
    for table, scan in scans.items():
        connection.execute(f"create view {table} as {scan}")
    connection.execute(f"create view graded as {_graded(found)}")
    for view in ("evaluated", "comparisons", "summary"):
        connection.execute(f"create view {view} as {sql_file(view)}")


def _data_first(table: str, paths: dict[Folder, str]) -> str:
    """The audit keeps copies of a study's prompts, which would double every join."""
    data = _scan(table, [path for folder, path in paths.items() if folder[:1] == ("data",)])
    others = [path for folder, path in paths.items() if folder[:1] != ("data",)]
    if not others:
        return data
    return f"{data} union all from ({_scan(table, others)}) anti join ({data}) using (prompt_id)"


def _graded(found: dict[str, dict[Folder, str]]) -> str:
    """Each run's training is joined apart, under a constant name, so a filter on `run` skips the rest."""
    by_run: dict[str | None, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    by_run[None] = defaultdict(list)
    for table in ("scores", "responses"):
        for folder, path in found[table].items():
            by_run[_trained_run(folder)][table].append(path)
    branches = " union all ".join(
        f"select {_quoted(run) if run else 'run'} as run, {_quoted('train') if run else 'stage'} as stage, "
        f"step, prompt_id, s.*, text, finish_reason from ({_scan('scores', paths['scores'])}) s "
        f"join ({_scan('responses', paths['responses'])}) using (response_id)"
        for run, paths in by_run.items()
    )
    return f"select g.*, dataset, split from ({branches}) g left join prompts using (prompt_id)"


def _trained_run(folder: Folder) -> str | None:
    return folder[1] if folder[:1] == ("runs",) and folder[2:3] == ("training",) else None


def _scan(table: str, paths: Sequence[str]) -> str:
    if paths:
        return f"from read_parquet({_list(paths)}, hive_partitioning = false)"
    columns = ", ".join(f'null::{_sql_type(field.type)} as "{field.name}"' for field in SCHEMAS[table])
    return f"select {columns} where false"


def _sql_type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"{_sql_type(kind.value_type)}[]"
    if pa.types.is_struct(kind):
        return f"struct({', '.join(f'{field.name} {_sql_type(field.type)}' for field in kind)})"
    return _TYPES[kind]


def _list(paths: Iterable[str]) -> str:
    return f"[{', '.join(_quoted(glob.escape(path)) for path in paths)}]"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
