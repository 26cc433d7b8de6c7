"""The few rows that a page needs, from tables that may hold millions."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from forkrl.store.files import Row, check_format, table_path
from forkrl.store.schemas import FORMAT_KEY, FORMAT_VERSION, SCHEMAS


class Stored:
    def __init__(self, folders: Iterable[Path]) -> None:
        self.folders = list(folders)

    def rows(self, table: str, *columns: str, **among: Collection[str]) -> list[Row]:
        """The rows whose value in each keyword's column is among those given."""
        keep = pc.scalar(True)
        for column, values in among.items():
            keep &= pc.field(column).isin(pa.array(values, pa.string()))
        rows: list[Row] = []
        for folder in self.folders:
            path = table_path(folder, table)
            if path.exists():
                check_format(path, int((pq.read_schema(path).metadata or {}).get(FORMAT_KEY, FORMAT_VERSION)))
                rows += pq.read_table(
                    path,
                    columns=list(columns) or None,
                    filters=keep,
                    schema=SCHEMAS[table],
                    partitioning=None,
                ).to_pylist()
        return rows

    def grouped(
        self, table: str, *keys: str, **among: Collection[str]
    ) -> dict[tuple[object, ...], list[Row]]:
        groups: dict[tuple[object, ...], list[Row]] = {}
        for row in self.rows(table, **among):
            groups.setdefault(tuple(row[key] for key in keys), []).append(row)
        return groups

    def private_prompts(self) -> set[str]:
        return {row["prompt_id"] for row in self.rows("prompts", "prompt_id", "private") if row["private"]}
