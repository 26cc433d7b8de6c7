"""How soon the report of a study the size of the paper's is ready in Chromium. Exits 1 above 2 seconds."""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from playwright.sync_api import Browser, sync_playwright

from forkrl.config.load import read_config
from forkrl.config.study import Study
from forkrl.report.html import write_study_report

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support.store import synthetic_store  # noqa: E402

TARGET_SECONDS = 2
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def paper_sized(folder: Path) -> Study:
    """The paper's runs, data sets, steps and evaluation. A step is small: the page holds only its means."""
    config = read_config(ROOT / "config/paper.yaml") | {"training": {"prompts_per_step": 2, "rollouts": 2}}
    study = synthetic_store(folder, criteria=31, units=90, failure_rate=0.01, detailed=["base"], **config)
    # Reasons as long as a chat grader's, and no easier to compress.
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(ascii_lowercase), 5)) for _ in range(2_000)]
    pool = pa.array(" ".join(words[n] for n in row) for row in rng.integers(len(words), size=(50_000, 20)))
    for path in study.layout.root.glob("runs/*/evaluation/*/*/step-*[0-9]/*_grades.parquet"):
        table = pq.read_table(path)
        reasons = pool.take(rng.integers(len(pool), size=len(table)))
        pq.write_table(table.set_column(table.column_names.index("reason"), "reason", reasons), path)
    return study


def visit(browser: Browser, report: Path) -> dict[str, float]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    actions: dict[str, Callable[[], object]] = {
        "open": lambda: page.goto(f"{report.as_uri()}#responses"),
        "next prompt": lambda: page.keyboard.press("j"),
        "sort": lambda: page.select_option("#sort", "precision"),
        "search": lambda: page.fill("#search", "in no response"),
    }
    seconds = {}
    for name, action in actions.items():
        began = time.perf_counter()
        action()
        page.wait_for_selector("#answers[aria-busy=false]", state="attached")
        page.evaluate(PAINTED)
        seconds[name] = time.perf_counter() - began
    page.close()
    return seconds


def main(
    repeats: Annotated[int, typer.Option(min=1, help="How often the page is opened.")] = 5,
    keep: Annotated[Path | None, typer.Option(help="A path to copy the page to.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        study = paper_sized(Path(folder))
        began = time.perf_counter()
        report = write_study_report(study, show_private=True)
        print(f"written in {time.perf_counter() - began:.1f} s: {report.stat().st_size / 1e6:.0f} MB")
        if keep:
            shutil.copy(report, keep)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            visits = [visit(browser, report) for _ in range(repeats)]
    medians = {name: statistics.median(seconds[name] for seconds in visits) for name in visits[0]}
    print(
        ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians.items()), f"(medians of {repeats})"
    )
    raise typer.Exit(medians["open"] > TARGET_SECONDS)


if __name__ == "__main__":
    typer.run(main)
