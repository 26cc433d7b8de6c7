"""A file's rows, each with its place, for messages."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from forkrl import limits
from forkrl.datasets.cells import column_name, is_blank
from forkrl.datasets.layouts import PROMPT
from forkrl.errors import InputError

Rows = Iterator[tuple[str, Any]]

# A header is the commonest place for a stray comma, so any other separator in it wins.
SEPARATORS = "\t;|,"
HEADER = re.compile(
    rf'^(?:.*[{SEPARATORS}])?[ "]*(?:{"|".join(PROMPT)})[ "]*(?:[{SEPARATORS}].*)?$',
    re.IGNORECASE | re.MULTILINE,
)
SNIFFED_CHARS = 1000
# As many as a spreadsheet can have.
MAX_COLUMNS = 16_384
NEXT_VALUE = re.compile(r"[^\s\ufeff]")


def file_rows(path: Path, suffix: str | None = None) -> Rows:
    readers = {
        ".jsonl": _json_rows, ".ndjson": _json_rows, ".json": _json_rows, ".parquet": _parquet_rows,
        ".csv": _csv_rows, ".tsv": _csv_rows,
    }  # fmt: skip
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'not there'}")
    if (reader := readers.get((suffix or path.suffix).lower())) is None:
        raise InputError(f"{path}: save it as one of {', '.join(readers)}, with that ending")
    return reader(path)


def _text(path: Path) -> str:
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    try:
        text = path.read_text(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if text.startswith("```"):
        raise InputError(f"{path}, line 1: remove the code fence from the first and last lines")
    return text


def _json_rows(path: Path) -> Rows:
    """JSON values one after another, where an array stands for its items."""
    text, decoder = _text(path), json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while found := NEXT_VALUE.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            start = f" in the row that starts on line {line}" if error.lineno != line else ""
            place = f"{path}, line {error.lineno}, column {error.colno}"
            hint = "look for a cut row, a comment or a trailing comma"
            raise InputError(f"{place}: not valid JSON{start} ({error.msg}); {hint}") from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}, line {line}: unreadable JSON ({error})") from None
        if isinstance(value, list):
            yield from ((f"row {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"line {line}", value


def _parquet_rows(path: Path) -> Rows:
    try:
        with pq.ParquetFile(path) as file:
            batches = file.iter_batches(batch_size=1024)
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error})") from None


def _csv_rows(path: Path) -> Rows:
    text = _text(path)
    if not text.strip():
        return
    if (header := HEADER.search(text)) is None:
        raise InputError(f"{path}: no line names a `prompt` column; add a header such as prompt,rubrics")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        dialect = sniffer.sniff(header[0][:SNIFFED_CHARS], SEPARATORS)
    except csv.Error:
        raise InputError(
            f"{path}: the header has one column; separate prompt and rubrics by a comma"
        ) from None
    csv.field_size_limit(max(csv.field_size_limit(), 16 * limits.MAX_TASK_CHARS))
    reader = csv.reader(
        io.StringIO(text[header.start() :]),
        delimiter=dialect.delimiter,
        skipinitialspace=dialect.skipinitialspace,
        strict=True,
    )
    first_line = line = text.count("\n", 0, header.start()) + 1
    try:
        if len(cells := next(reader)) > MAX_COLUMNS:
            raise InputError(f"the header has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
        names = [column_name(name) for name in cells]
        if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
            raise InputError(f"two columns are named {twice!r}: rename one")
        line = first_line + reader.line_num
        for cells in reader:
            if not all(map(is_blank, cells)) and [column_name(cell[:80]) for cell in cells] != names:
                yield f"line {line}", _named_cells(names, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f'{path}, line {line}: broken CSV ({error}); close each quoted cell, and write " in one as ""'
        ) from None
    except InputError as error:
        raise InputError(f"{path}, line {line}: {error}") from None


def _named_cells(names: list[str], cells: list[str]) -> dict[str, str]:
    if any(names[len(cells) :]) or not all(map(is_blank, cells[len(names) :])):
        raise InputError(
            f"the header has {len(names)} cells and this row {len(cells)}; "
            "fill in the row, or put quotes around a cell that holds the separator or a line break"
        )
    return {name: cell for name, cell in zip(names, cells, strict=False) if name}
