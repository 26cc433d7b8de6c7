"""Picture a report's viewer for the README."""

import shutil
from pathlib import Path
from typing import Annotated

import typer
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/viewer.png"


def main(
    report: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A study's report.html.")],
    prompt: Annotated[int, typer.Option(min=1, help="The prompt to open, by its place in the list.")] = 1,
    criterion: Annotated[int, typer.Option(min=0, help="The criterion to choose, or 0 for none.")] = 0,
    out: Path = PICTURE,
) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 760}, device_scale_factor=1.5)
        page.goto(f"{report.resolve().as_uri()}#responses")
        page.locator("#prompts > div").nth(prompt - 1).click()
        page.wait_for_selector("#answers[aria-busy=false]")
        if criterion:
            page.locator("#rubric > div").nth(criterion - 1).click()
        page.locator("#responses").screenshot(path=out)


if __name__ == "__main__":
    typer.run(main)
