"""Reading files at the usual size and at ten times it, and refusing those past a limit.

Exits 1 if time or memory grows faster than the input, or if a refusal is slow.
"""

import csv
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.parquet as pq
import typer

from forkrl import limits
from forkrl.datasets import read_responses
from forkrl.errors import InputError

USUAL_ROWS, CRITERIA, RESPONSE_CHARS = 2_000, 30, 3_500
# Ten times the input may take this many times the seconds or the memory.
GROWTH = 15
REFUSAL_SECONDS, MEMORY_CAP = 2, 4 * 2**30


def rows(count: int, criteria: int = CRITERIA) -> Iterator[dict[str, Any]]:
    for row in range(count):
        rubric = [
            {"criterion": f"States fact {row}-{n}. ".ljust(150, "x"), "points": n % 9 + 1}
            for n in range(criteria)
        ]
        yield {
            "prompt": f"Question {row}?",
            "rubrics": rubric,
            "response": f"Answer {row}. ".ljust(RESPONSE_CHARS, "x"),
        }


def write(path: Path, count: int) -> None:
    if path.suffix == ".parquet":
        return pq.write_table(pa.Table.from_pylist(list(rows(count))), path)
    with path.open("w", newline="") as file:
        if path.suffix == ".json":
            json.dump(list(rows(count)), file)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows(count))
        else:
            cells = ([row["prompt"], json.dumps(row["rubrics"]), row["response"]] for row in rows(count))
            csv.writer(file).writerows([["prompt", "rubrics", "response"], *cells])


def write_hostile(folder: Path) -> None:
    row = next(rows(1))
    files = {
        "100 times the criteria.jsonl": json.dumps(next(rows(1, 100 * limits.MAX_CRITERIA))),
        "50 times the prompt.jsonl": json.dumps({**row, "prompt": "x " * 25 * limits.MAX_TASK_CHARS}),
        "deep nesting.json": "[" * 10_000_000,
        "an unclosed quote.csv": 'prompt,rubrics\n"' + "x\n" * 5_000_000,
        "no header in one long line.csv": ", " * 2_000_000,
        "a million columns.csv": "prompt," + ",".join(map(str, range(1_000_000))) + "\nWhy?\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def peak_megabytes() -> float:
    # `ru_maxrss` would carry the parent's peak over into a new process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def read(path: Path) -> tuple[float, float, bool]:
    """CPU seconds, added megabytes, and whether the file was refused."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    before, started = peak_megabytes(), time.process_time()
    try:
        refused = not read_responses(path)
    except InputError:
        refused = True
    return time.process_time() - started, peak_megabytes() - before, refused


def in_new_process(path: Path) -> tuple[float, float, bool]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(read, path).result()


def main(quick: Annotated[bool, typer.Option(help="Use a quarter of the rows.")] = False) -> None:
    usual, missed = USUAL_ROWS // 4 if quick else USUAL_ROWS, False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print(f"| Format | {usual:,} rows | {10 * usual:,} rows |\n|:--|--:|--:|")
        for suffix in ("jsonl", "json", "csv", "parquet"):
            path, results = folder / f"rows.{suffix}", []
            for count in (usual, 10 * usual):
                write(path, count)
                results.append(in_new_process(path))
            path.unlink()
            small, large = results
            missed |= large[2] or large[0] > GROWTH * small[0] or large[1] > GROWTH * small[1]
            print(f"| {suffix} | " + " | ".join(f"{s:.2f} s, {mb:.0f} MB" for s, mb, _ in results) + " |")
        write_hostile(folder)
        print("\n| Refused | In |\n|:--|--:|")
        for path in sorted(folder.iterdir()):
            seconds, megabytes, refused = in_new_process(path)
            missed |= not refused or seconds > REFUSAL_SECONDS
            print(
                f"| {path.stem} | {seconds:.2f} s, {megabytes:.0f} MB{'' if refused else ', NOT REFUSED'} |"
            )
    sys.exit(missed)


if __name__ == "__main__":
    typer.run(main)
