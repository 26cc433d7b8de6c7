"""Writes that a kill or a full disk cannot leave half done."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from forkrl.atomic import atomic as atomic
from forkrl.errors import ForkrlError
from forkrl.store.schemas import FORMAT_KEY, FORMAT_VERSION, SCHEMAS

Row = dict[str, Any]


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def table_path(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def write_tables(folder: Path, tables: Mapping[str, Sequence[Row]]) -> None:
    """Write all the tables before any takes its place, so that a failed write changes none of them."""
    with ExitStack() as stack:
        for table, rows in tables.items():
            partial = stack.enter_context(atomic(table_path(folder, table)))
            pq.write_table(pa.Table.from_pylist(rows, SCHEMAS[table]), partial, compression="zstd")


def read_rows(folder: Path, table: str) -> list[Row]:
    path = table_path(folder, table)
    stored = pq.ParquetFile(path).read()
    check_format(path, int((stored.schema.metadata or {}).get(FORMAT_KEY, FORMAT_VERSION)))
    rows: list[Row] = stored.to_pylist()
    return rows


def check_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ForkrlError(f"{path} has format {version}, from a newer forkrl: upgrade forkrl to read it")
