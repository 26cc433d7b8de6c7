"""Training rows on their way to the tables.

Each process writes a part for each step, under a name that no table's glob matches. Parts join the tables
only once a checkpoint holds their step, so a step that has to be taken again is never seen twice.
"""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from forkrl.store.files import Row, atomic, read_rows, table_path, write_tables
from forkrl.store.rows import GRADE_TABLES
from forkrl.store.schemas import SCHEMAS

TABLES = ("responses", "units", *GRADE_TABLES, "rewards", "added_criteria", "usage")
PENDING = "pending"


def write_part(training: Path, step: int, rank: int, tables: Mapping[str, Sequence[Row]]) -> None:
    for table, rows in tables.items():
        with atomic(training / PENDING / f"{step:07}.{rank:03}.{table}.part") as partial:
            pq.write_table(pa.Table.from_pylist(rows, SCHEMAS[table]), partial, compression="zstd")


def publish(training: Path, saved_step: int) -> None:
    """Merge the parts up to a checkpoint into one file a table. Safe to repeat after a kill."""
    for table in TABLES:
        parts = [part for part in _parts(training, table) if _step(part) <= saved_step]
        target = table_path(training / f"to-step-{saved_step}", table)
        if parts and not target.exists():
            with (
                atomic(target) as partial,
                pq.ParquetWriter(partial, SCHEMAS[table], compression="zstd") as out,
            ):
                for part in parts:
                    out.write_table(pq.read_table(part, partitioning=None))
        for part in parts:
            part.unlink()


def discard_after(training: Path, saved_step: int) -> None:
    """Drop the rows of steps that will be taken again. Their grader requests were paid for, so those stay."""
    later = [
        folder
        for folder in training.glob("to-step-*")
        if int(folder.name.removeprefix("to-step-")) > saved_step
    ]
    for path in [*_parts(training, "usage"), *(path for folder in later for path in folder.glob("usage.*"))]:
        # Renamed first, so that a kill cannot leave these requests counted twice.
        kept = table_path(training / f"lost-{uuid.uuid4().hex[:8]}", "usage")
        kept.parent.mkdir()
        path.rename(kept)
        write_tables(
            kept.parent, {"usage": [row | {"step": None} for row in read_rows(kept.parent, "usage")]}
        )
    for folder in [*later, *training.glob(PENDING)]:
        shutil.rmtree(folder)


def _parts(training: Path, table: str) -> list[Path]:
    return sorted((training / PENDING).glob(f"*.{table}.part"))


def _step(part: Path) -> int:
    return int(part.name.partition(".")[0])
