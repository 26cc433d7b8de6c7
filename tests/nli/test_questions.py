import json
from collections import Counter
from pathlib import Path

QUESTIONS = Path(__file__).parents[2] / "config/data/questions.jsonl"


def test_no_topic_is_in_two_splits_and_the_sizes_are_as_documented():
    rows = [json.loads(line) for line in QUESTIONS.read_text(encoding="utf-8").splitlines()]
    assert len({row["topic"] for row in rows}) == len({row["prompt"] for row in rows}) == len(rows)
    assert Counter(row["split"] for row in rows) == {"train": 64, "dev": 20, "test": 60}
