"""A command's `--out` folder, in which nothing earlier is ever lost."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from forkrl.errors import InputError
from forkrl.grading.verdicts import Usage
from forkrl.store.files import Row, read_rows, table_path, write_json, write_tables
from forkrl.store.layout import Layout
from forkrl.store.rows import Tables
from forkrl.store.schemas import SCHEMAS


@dataclass(frozen=True)
class OutFolder:
    path: Path
    command: str

    @property
    def record(self) -> Path:
        """What the tables were made from. It also marks the folder as this command's."""
        return self.path / f"{self.command}.json"

    @property
    def outputs(self) -> list[Path]:
        return [*(table_path(self.path, table) for table in SCHEMAS), Layout(self.path).report]

    def publish(self, tables: Mapping[str, Sequence[Row]], inputs: Mapping[str, object]) -> Path | None:
        """Write the tables. Returns where the earlier ones went, if they held anything that these lack."""
        record = json.loads(json.dumps({"command": self.command, **inputs}))
        is_same = json.loads(self.record.read_bytes()) == record
        retired = None
        if table_path(self.path, "scores").exists() and not (is_same and self._scores_kept_in(tables)):
            retired = self._retire()
        write_tables(self.path, tables)
        write_json(self.record, record)
        return retired

    def add_usage(self, usage: Sequence[Usage]) -> None:
        """The table lists every request that was ever made for this folder."""
        tables = Tables("usage")
        if table_path(self.path, "usage").exists():
            tables.rows["usage"] = read_rows(self.path, "usage")
        tables.add_usage(usage, self.command)
        tables.write(self.path)

    def _scores_kept_in(self, tables: Mapping[str, Sequence[Row]]) -> bool:
        def finished(rows: Sequence[Row]) -> set[tuple[object, ...]]:
            columns = ("response_id", "grader", "method", "recall", "precision")
            return {tuple(row.get(name) for name in columns) for row in rows if row.get("recall") is not None}

        return finished(read_rows(self.path, "scores")) <= finished(tables["scores"])

    def _retire(self) -> Path:
        folders = (Layout(self.path).retired / str(number) for number in count(1))
        target = next(folder for folder in folders if not folder.exists())
        target.mkdir(parents=True)
        # Copied, so that a write which then fails leaves the earlier tables whole and in place.
        for path in filter(Path.exists, (*self.outputs, self.record)):
            shutil.copy2(path, target)
        Layout(self.path).report.unlink(missing_ok=True)
        return target


@contextmanager
def claim_folder(path: Path, command: str, source: Path) -> Iterator[OutFolder]:
    """Hold the folder for one command that reads the file `source`."""
    folder = OutFolder(path, command)
    if path.exists() and not path.is_dir():
        raise InputError(f"--out {path} is a file: give a folder")
    ours = [*folder.outputs, folder.record]
    if source.resolve() in [output.resolve() for output in ours]:
        raise InputError(f"the output would replace {source}: give another --out folder")
    foreign = [output for output in (*ours, Layout(path).snapshot) if output.exists()]
    if foreign and not _is_ours(folder):
        raise InputError(f"{foreign[0]} was not written by `forkrl {command}`: give another --out folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another command is writing to {path}: wait, or give another --out folder"
        ) from None
    try:
        if not folder.record.exists():
            write_json(folder.record, {"command": command})
        yield folder
    finally:
        lock.release()


def _is_ours(folder: OutFolder) -> bool:
    try:
        return bool(json.loads(folder.record.read_bytes())["command"] == folder.command)
    except OSError, ValueError, LookupError, TypeError:
        return False
