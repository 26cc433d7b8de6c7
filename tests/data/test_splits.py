import hashlib
import json
import random

import pytest
from support.shared import shared_file

from forkrl.datasets import sources
from forkrl.datasets.settings import DatasetSettings
from forkrl.datasets.splits import split_dataset, with_pools
from forkrl.errors import InputError


def count_words(tasks):
    return [len(task.messages[-1].content.split()) for task in tasks]


def row(number, criteria=1, **fields):
    return {"prompt": f"Question {number}?", "rubrics": [f"Fact {n}" for n in range(criteria)], **fields}


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def split(tmp_path):
    def run(rows, *, limit=584, elsewhere=(), **settings):
        settings = DatasetSettings(path=saved(tmp_path / "rows.jsonl", rows), **settings)
        return split_dataset("d", settings, count_words, limit, elsewhere)

    return run


def texts(prompts):
    return [prompt.task.messages[-1].content for prompt in prompts]


def sizes(splits):
    return len(splits.train), len(splits.dev), len(splits.test)


def test_a_tenth_is_held_out_by_the_seed_and_not_by_the_order_of_rows(split):
    rows = [row(n) for n in range(50)]
    splits = split(rows)
    assert sizes(splits) == (45, 0, 5)
    assert split(rows[::-1]) == splits
    assert texts(split(rows, seed=1).test) != texts(splits.test)


def test_a_dev_split_leaves_the_test_split_alone(split):
    rows = [row(n) for n in range(50)]
    splits = split(rows, dev=7, train=20)
    assert sizes(splits) == (20, 7, 5)
    assert splits.test == split(rows).test
    assert len(set(texts(splits.prompts))) == 32
    assert splits.drops == {"beyond the split's size": 18}


def test_a_users_rows_get_none_of_the_papers_filters_and_each_drop_is_counted(split):
    zero = [{"criterion": "Fact", "points": 0}]
    rows = [row(1), row(2, 60), row(2, 3), row(1), row(3, 0), row(4, rubrics=zero), row("long " * 20)]
    splits = split(rows, test=0, limit=10)
    assert sorted(len(prompt.task.criteria) for prompt in splits.train) == [1, 3, 60]
    assert splits.drops == {
        "duplicate": 1,
        "empty rubric": 1,
        "all points are 0": 1,
        "prompt over 10 tokens": 1,
    }


def test_a_marked_split_is_followed_and_a_prompt_on_both_sides_leaves_train(split):
    rows = [
        row(1, split="Train"),
        row(2, split="validation"),
        row("é " * 20, split="test"),
        row(3, split="test"),
    ]
    rows += [row(3, 2, split="train", prompt=" Question  3?"), row(2, split="train"), row(3, split="dev")]
    splits = split(rows, limit=10)
    assert (texts(splits.train), texts(splits.dev), len(splits.test)) == (["Question 1?"], ["Question 2?"], 2)
    assert splits.drops == {"also in test": 2, "also in dev": 1}


def test_a_second_file_can_hold_the_test_prompts(split, tmp_path):
    splits = split([row(n) for n in range(20)], test_path=saved(tmp_path / "test.jsonl", [row(0), row(99)]))
    assert sorted(texts(splits.test)) == ["Question 0?", "Question 99?"]
    assert (len(splits.train), splits.drops) == (19, {"also in test": 1})


def test_an_evaluation_only_set_holds_all_out_but_what_was_trained_on_elsewhere(split):
    trained = split([row(0), row(77)], test=0).train
    splits = split([row(n) for n in range(10)], train=0, dev=2, elsewhere=trained)
    assert (len(splits.train), len(splits.prompts)) == (0, 9)
    assert splits.drops == {"trained on in another data set": 1}


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([row(1), row(2)], {"test": 2, "dev": 1}, "2 usable prompts, too few"),
        ([row(1, 0)], {}, "no usable prompt: 1 empty rubric"),
        ([row(1, split="train"), row(2)], {}, "line 2: other rows have a `split`"),
        ([row(1, split="holdout")], {}, "line 1: the split is 'holdout'"),
        ([row(1, id="a"), row(2, id="a")], {}, "line 2: the id 'a' has another prompt"),
    ],
)
def test_data_that_cannot_be_split_is_refused(split, rows, settings, message):
    with pytest.raises(InputError, match=message):
        split(rows, **settings)


def test_medical_follows_the_papers_recipe_at_its_real_sizes(split):
    rows = [row("few", 7), row("many", 51), row(0, 50), *(row(n, 8) for n in range(14_000))]
    order = [f"Question {n}?" for n in range(14_000)]
    random.Random(20260707).shuffle(order)
    splits = split(rows, source="rubrichub_medical", dev=50)
    assert (texts(splits.test), texts(splits.train)) == (order[:1391], order[1391:13910])
    assert texts(splits.dev) == order[-50:]
    assert splits.drops == {"not 8 to 50 criteria": 2, "duplicate": 1, "beyond the split's size": 40}

    ids = sorted(f"d:med-{hashlib.sha1(text.encode()).hexdigest()[:12]}" for text in order[:1391])
    pooled = with_pools(splits.test, DatasetSettings(source="rubrichub_medical"), 100, 300)
    assert {p.task.prompt_id for p in pooled if p.in_table} == set(
        random.Random("20260712:grader").sample(ids, 100)
    )
    assert {p.task.prompt_id for p in pooled if p.in_curve} == set(
        random.Random("20260712:trajectory").sample(ids, 300)
    )


def test_science_removes_researchqa_after_it_splits_and_then_samples(split, tmp_path, monkeypatch):
    monkeypatch.setitem(sources.RUBRICHUB, "rubrichub_science", ("sci", 20, 70))
    monkeypatch.setattr(sources, "PAPER_TRAIN", 30)
    leaks = [f"Question {n}?" for n in range(0, 100, 3)]
    researchqa = saved(tmp_path / "leaks.json", [{"query": text.replace(" ", "\n ")} for text in leaks])
    rows = [row("long " * 600, 8), *(row(n, 8) for n in range(100))]
    order = [f"Question {n}?" for n in range(100)]
    random.Random(20260707).shuffle(order)
    splits = split(rows, source="rubrichub_science", researchqa_path=researchqa)
    assert texts(splits.test) == [text for text in order[:20] if text not in leaks]
    pool = [text for text in order[20:90] if text not in leaks]
    assert texts(splits.train) == random.Random(20260707).sample(pool, 30)
    assert (splits.drops["in ResearchQA"], splits.drops["prompt over 584 tokens"]) == (34, 1)


def test_the_leak_filter_drops_exactly_the_real_researchqa_row(tmp_path):
    import pyarrow.parquet as pq

    path = shared_file("data/RuRL/rurbichub_v1_Science.parquet")

    def kept(researchqa):
        settings = DatasetSettings(source="rubrichub_science", path=path, researchqa_path=researchqa)
        return set(texts(split_dataset("d", settings, count_words, 10_000).prompts))

    unrelated = saved(tmp_path / "other.json", [{"query": "Unrelated?"}])
    dropped = kept(unrelated) - kept(shared_file("data/researchqa_valid.json"))
    assert dropped == {pq.read_table(path)["prompt"][13].as_py()[0]["content"]}


def pool(splits, source, size):
    return {
        p.task.prompt_id
        for p in with_pools(splits.test, DatasetSettings(source=source), size, 1)
        if p.in_table
    }


def test_healthbenchs_pool_is_the_papers_even_with_a_dev_split(split):
    rows = [row(n, prompt_id=f"id{n}") for n in range(300)]
    splits = split(rows, source="healthbench", dev=30)
    assert sizes(splits) == (0, 30, 270)
    assert pool(splits, "healthbench", 100) == {
        f"d:{r['prompt_id']}" for r in random.Random(0).sample(rows, 100)
    }
    assert len(pool(splits, "healthbench", 250)) == 250
    assert all(prompt.private for prompt in splits.prompts)


def test_researchqas_pool_is_the_papers(split):
    domains = ["Life & Earth Sciences", "Engineering", "Physical & Theoretical Sciences"]
    rows = [
        {
            "id": f"{n}-s1",
            "general_domain": domains[n % 3],
            "query": f"Q{n}?",
            "rubric": [{"rubric_item": "A?"}],
        }
        for n in range(300)
    ]
    science = sorted(f"d:{r['id']}" for r in rows if r["general_domain"] != "Engineering")
    splits = split(rows, source="researchqa")
    assert pool(splits, "researchqa", 100) == set(random.Random(0).sample(science, 100))
    assert splits.drops == {"another domain": 100}
