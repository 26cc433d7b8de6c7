"""Tables and queries over a synthetic store the size of the paper's study. Exits 1 if a target is missed."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from forkrl.analysis.catalogue import results
from forkrl.config.load import load_study, read_config

ROOT = Path(__file__).resolve().parents[2]
TABLE_SECONDS, TABLE_GB, QUERY_SECONDS, SUMMARY_SECONDS = 30, 4, 2, 3
OF_FORK = "where run = 'fork' and stage = 'train'"
GRADED = f"from graded {OF_FORK}"
QUERIES = {
    "means by step": f"select step, avg(recall), avg(precision), avg(n_chars) {GRADED} group by 1",
    "means by step, joined by hand": (
        f"select step, avg(f1) from scores join responses using (response_id) {OF_FORK} group by 1"
    ),
    "failures by cause": f"select status, count(*), avg(n_chars) {GRADED} group by 1",
    "the hardest prompts": f"select prompt_id, avg(recall) {GRADED} group by 1 order by 2 limit 10",
    "the longest responses": f"select response_id, n_chars {GRADED} order by n_chars desc limit 10",
    "one step's worst texts": f"select text {GRADED} and step = 200 order by precision limit 3",
    "one response's units": (
        "select text, necessary from units join unit_grades using (response_id, unit) "
        "where response_id = 'fork/train/200/medical-train-00007/3'"
    ),
    "tokens by question": f"select question, sum(output_tokens) from usage {OF_FORK} group by 1",
    "a phrase in all the text": f"select step, avg(contains(text, 'dizzy')::int) {GRADED} group by 1",
    "every unit's label": (
        "select correctness, count(*) from unit_grades where response_id like 'fork/train/%' group by 1"
    ),
}


def generate(folder: Path) -> None:
    """Every run has its 596,000 training scores, rewards and requests. `fork` also has text and verdicts."""
    sys.path.insert(0, str(ROOT / "tests"))
    from support.store import synthetic_store

    config = read_config(ROOT / "config/paper.yaml")
    synthetic_store(folder, criteria=31, units=80, failure_rate=0.005, detailed=["fork"], **config)


def timed(label: str, *arguments: str, seconds: float) -> bool:
    """Run a whole `forkrl` command, start-up included."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "forkrl", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall, peak = time.perf_counter() - began, usage.ru_maxrss / 1e6
    met = status == 0 and wall <= seconds and peak <= TABLE_GB
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"{label:32} {wall:6.2f} s, {cpu:6.2f} s of CPU, {peak:5.2f} GB{'' if met else '  MISSED'}",
        flush=True,
    )
    return met


def main(
    keep: Annotated[
        Path | None, typer.Option(help="A folder in which to keep the store for the next run.")
    ] = None,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).resolve()
        root = folder / "paper"
        if not (folder / "generated").exists():
            # In a process of its own, because a child's peak memory starts from its parent's.
            worker = multiprocessing.get_context("spawn").Process(target=generate, args=(folder,))
            worker.start()
            worker.join()
            if worker.exitcode:
                raise typer.Exit(1)
            (folder / "generated").touch()
        snapshot = root / "study.json"
        names = [result.name for result in results(load_study(snapshot))]
        met = []
        for kind in ("table", "figure"):
            chosen = [f"--name={name}" for name in names if name.startswith(kind)]
            met.append(
                timed(
                    f"all {len(chosen)} {kind}s",
                    "stage",
                    "result",
                    str(snapshot),
                    *chosen,
                    seconds=TABLE_SECONDS,
                )
            )
        met.append(
            timed(
                "the whole summary view",
                "sql",
                "from summary",
                "--results",
                str(root),
                seconds=SUMMARY_SECONDS,
            )
        )
        for label, query in QUERIES.items():
            met.append(timed(label, "sql", query, "--results", str(root), seconds=QUERY_SECONDS))
    raise typer.Exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
