"""The splitter's speed on real responses, and its growth on hostile text. Exits 1 if either misses."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from forkrl.limits import MAX_RESPONSE_CHARS
from forkrl.units import Splitter, first_copies, split_units

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from support.splitting import HOSTILE  # noqa: E402

TARGET_MB_PER_SECOND = 3
# Ten times the text takes 10 times as long if the splitter is linear, and 100 times if it is quadratic.
MOST_GROWTH = 25
SPLITTERS: tuple[Splitter, ...] = ("sentences", "paper", "lines")
SURROUNDINGS = ("{}end", "a {}end", "```\n{}", "**{}", "a" + " a" * 70 + "{}end")


def cpu_seconds(texts: Sequence[str], splitter: Splitter, repeats: int, copies: bool = False) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        for text in texts:
            units = split_units(text, splitter)
            if copies:
                first_copies(units)
        times.append(time.process_time() - began)
    return min(times)


def hostile_seconds(piece: str, chars: int, splitter: Splitter) -> float:
    texts = [around.format(piece * (chars // len(piece))) for around in SURROUNDINGS]
    return max(cpu_seconds([text], splitter, 2, copies=True) for text in texts)


def main(
    responses: Annotated[Path, typer.Argument(help="JSONL with a `response` in each row.")] = (
        ROOT.parent / "shared/data/long_responses.jsonl"
    ),
    chars: Annotated[int, typer.Option(help="The size of the larger hostile text.")] = MAX_RESPONSE_CHARS,
) -> None:
    with responses.open(encoding="utf-8") as lines:
        texts = [json.loads(line)["response"] for line in lines]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    missed = False
    for splitter in SPLITTERS:
        speed = megabytes / cpu_seconds(texts, splitter, 7)
        large = {name: hostile_seconds(piece, chars, splitter) for name, piece in HOSTILE.items()}
        # Times under a millisecond are mostly noise.
        growth = {
            name: large[name] / max(hostile_seconds(piece, chars // 10, splitter), 1e-3)
            for name, piece in HOSTILE.items()
        }
        slowest, steepest = max(large, key=large.__getitem__), max(growth, key=growth.__getitem__)
        print(
            f"{splitter}: {speed:.1f} MB/s on {len(texts)} responses. Hostile text of {chars:,} characters: "
            f"at most {large[slowest]:.2f} s ({slowest}), and {growth[steepest]:.0f} times "
            f"as long as a tenth of it ({steepest})."
        )
        missed |= speed < TARGET_MB_PER_SECOND or growth[steepest] > MOST_GROWTH
    raise typer.Exit(missed)


if __name__ == "__main__":
    typer.run(main)
