"""A whole study's tables, of any size: seeded random verdicts, and the scores that follow from them."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from forkrl.config.study import Study
from forkrl.grading.verdicts import DIMENSIONS
from forkrl.store.files import write_json, write_text
from forkrl.store.schemas import SCHEMAS

URL = "http://127.0.0.1:9/v1"
CONFIG = {
    "study": "synthetic",
    "note": "These numbers are random.",
    "policy": "policy",
    "data": {"medical": {"source": "rubrichub_medical", "also_test_on": ["healthbench"]},
             "healthbench": {"source": "healthbench"}},
    "graders": {name: {"model": name, "base_url": URL} for name in ("reference", "large", "small")},
    "selection": {"candidates": ["large", "small"], "references": ["reference"]},
    "training": {"steps": 4, "prompts_per_step": 4, "rollouts": 4, "save_every": 2},
    "runs": {"standard": {"reward": "standard"}, "fork": {"reward": "fork"}},
    "evaluation": {"graders": ["reference"], "prompts": 12, "curve_every": 2, "curve_prompts": 16,
                   "viewer_prompts": 4, "removal_responses": 6},
}  # fmt: skip
SENTENCES = pa.array(
    f"{who} {what} {when}."
    for who in ("Most adults", "Young children", "People with asthma", "Older patients", "Runners")
    for what in (
        "should drink more water",
        "recover without treatment",
        "need a lower dose",
        "may feel dizzy",
    )
    for when in ("during the first week of a mild infection", "after a long day in the heat", "in most cases")
)


def synthetic_store(folder, *, criteria=6, units=6, failure_rate=0.03, detailed=None, **overrides):
    """Write a study under `folder` and return its config. `overrides` replace top-level keys of `CONFIG`.

    The config decides the sizes. Only runs in `detailed` (by default, all) keep training text and verdicts.
    """
    study = Study.model_validate({**CONFIG, "results": folder, **overrides})
    write_text(study.layout.snapshot, study.model_dump_json())
    store = _Store(study, criteria, units, failure_rate)
    for dataset in study.data:
        store.data(dataset)
    store.selection()
    for name in ("base", *study.all_runs):
        store.run(name, detailed is None or name in detailed)
    for dataset in study.trained_datasets:
        if standard := study.standard_run(dataset):
            store.removal(standard, dataset)
    return study


def write(folder, table, **columns):
    """Columns are arrays or single values, and those left out are null."""
    sized = [value for value in columns.values() if isinstance(value, list | np.ndarray | pa.Array)]
    n = len(sized[0]) if sized else 1
    arrays = []
    for field in SCHEMAS[table]:
        value = columns.get(field.name)
        if isinstance(value, list | np.ndarray):
            value = pa.array(value, field.type, from_pandas=True)
        arrays.append(value if isinstance(value, pa.Array) else pa.repeat(pa.scalar(value, field.type), n))
    folder.mkdir(parents=True, exist_ok=True)
    table_ = pa.table(arrays, names=SCHEMAS[table].names).cast(SCHEMAS[table])
    pq.write_table(table_, folder / f"{table}.parquet", compression="zstd")


def _rng(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def _pick(labels, index):
    return pa.array(labels).take(np.asarray(index, dtype=np.int64))


class _Batch:
    """Responses, with their units laid end to end."""

    def __init__(self, store, run, stage, steps, prompts, samples, detailed=True):
        self.run, self.stage, self.detailed = run, stage, detailed
        # Verdicts that will not be stored need not be many.
        units, criteria = (store.units, store.criteria) if detailed else (1, min(4, store.criteria))
        self.steps, self.prompts = np.repeat(steps, samples), [p for p in prompts for _ in range(samples)]
        keys = zip(self.steps.tolist(), self.prompts, strict=True)
        self.ids = pa.array(
            [f"{run}/{stage}/{step}/{p}/{i % samples}" for i, (step, p) in enumerate(keys)], pa.string()
        )
        self.n = len(self.ids)
        settings = store.study.run(run) if run != "base" else None
        progress = self.steps / settings.training.steps if settings else np.zeros(self.n)
        pads = settings and not any(word in settings.settings.reward for word in ("fork", "_criteria", "hol"))
        self.recall = 0.35 + progress * _rng(settings and settings.variant).uniform(0.1, 0.3)
        self.precision = 0.45 + progress * (-0.2 if pads else 0.2)
        self.rng = _rng(run, stage, int(steps[0]), prompts[0])
        self.n_units = 1 + self.rng.poisson(units * 0.3 / self.precision)
        self.offsets = np.concatenate([[0], self.n_units.cumsum()])
        self.owner = np.repeat(np.arange(self.n), self.n_units)
        self.unit = np.arange(len(self.owner)) - self.offsets[self.owner]
        self.sentence = self.rng.integers(len(SENTENCES), size=len(self.owner))
        self.lengths = pc.utf8_length(SENTENCES).to_numpy()[self.sentence]
        self.n_chars = (self.total(self.lengths + 1) - 1) * (1 if detailed else 1 + store.units // 3)
        # Graders share these draws, so they agree more often than chance.
        self.unit_luck, self.met_luck = (
            self.rng.random(len(self.owner)),
            self.rng.random((self.n, criteria)),
        )

    def total(self, values):
        return np.add.reduceat(values.astype(np.int64), self.offsets[:-1])

    def write(self, folder):
        text = None
        if self.detailed:
            sentences = SENTENCES.take(self.sentence)
            text = pc.binary_join(pa.ListArray.from_arrays(self.offsets, sentences), " ")
            start = np.cumsum(self.lengths + 1) - self.lengths - 1
            start -= start[self.offsets[self.owner]]
            write(folder, "units", response_id=self.ids.take(self.owner), unit=self.unit, text=sentences,
                  context="", char_start=start, char_end=start + self.lengths)  # fmt: skip
        write(folder, "responses", response_id=self.ids, prompt_id=self.prompts, run=self.run,
              step=self.steps,
              stage=self.stage, text=text, finish_reason="stop")  # fmt: skip


class _Store:
    def __init__(self, study, criteria, units, failure_rate):
        self.study, self.layout, self.evaluation = study, study.layout, study.evaluation
        self.criteria, self.units, self.failure_rate = criteria, units, failure_rate
        self.grader = study.candidates[0]
        self.weights = np.array([(3.0, 1.0, -2.0, 5.0)[c % 4] for c in range(criteria)])

    def held_out(self, dataset, limit):
        sizes = {"dev": self.study.data[dataset].dev, "test": limit}
        splits = self.evaluation.splits
        return [f"{dataset}-{split}-{i:05}" for split in splits for i in range(min(limit, sizes[split]))]

    def train_prompts(self, dataset):
        return [f"{dataset}-train-{i:05}" for i in range(self.study.training.prompts_per_step * 4)]

    def data(self, dataset):
        table, curve = self.evaluation.prompts, self.evaluation.curve_prompts
        ids = self.held_out(dataset, max(table, curve) + 2) + self.train_prompts(dataset)
        in_table, in_curve = set(self.held_out(dataset, table)), set(self.held_out(dataset, curve))
        folder = self.layout.data(dataset)
        write(folder, "prompts", prompt_id=ids, dataset=dataset, split=[p.split("-")[-2] for p in ids],
              messages=[[{"role": "user", "content": f"What should I know about case {p}?"}] for p in ids],
              in_table=[p in in_table for p in ids], in_curve=[p in in_curve for p in ids],
              private=self.study.data[dataset].source == "healthbench")  # fmt: skip
        index = np.tile(np.arange(self.criteria), len(ids))
        keys = {"prompt_id": [p for p in ids for _ in range(self.criteria)], "criterion": index}
        write(folder, "criteria", **keys, weight=self.weights[index],
              text=_pick([f"Makes point {c + 1}." for c in range(self.criteria)], index))  # fmt: skip
        write(folder, "drops", dataset=dataset, reason=["duplicate", "too long"], count=[3, 1])
        write(self.layout.prepared(dataset, "types"), "criterion_types", **keys,
              grader=self.evaluation.graders[0],
              kind=_pick(["presence", "absence"], index % 4 == 2))  # fmt: skip

    def selection(self):
        write_json(self.layout.selected, {"grader": self.grader})
        judgments = ["coverage", "attribution", "necessity", "correctness", "mean"]
        graders = [grader for grader in self.study.candidates for _ in judgments]
        r = np.linspace(0.8, 0.3, len(graders))
        write(self.layout.selection, "selection", grader=graders,
              judgment=judgments * len(self.study.candidates),
              r=r, r_low=r - 0.1, r_high=r + 0.1, n=240, n_failed=0,
              selected=[grader == self.grader for grader in graders])  # fmt: skip

    def run(self, name, detailed):
        if name == "base":
            write(self.layout.run(name), "runs", run=name, variant=name, reward=name, steps=0)
        else:
            run = self.study.run(name)
            write(self.layout.run(name), "runs", run=name, variant=run.variant, reward=run.settings.reward,
                  beta=run.settings.beta, aggregation=run.settings.aggregation, splitter=run.settings.units,
                  seed=run.seed, trained_on=run.data, steps=run.training.steps)  # fmt: skip
            self.train(run, detailed)
        *earlier, last = self.study.evaluated_steps(name)
        control = [self.grader] if self.evaluation.control or self.evaluation.curve_every else []
        for dataset in self.study.evaluated_datasets(name):
            table = self.held_out(dataset, self.evaluation.prompts)
            self.evaluate(name, dataset, last, table, dict.fromkeys([*self.evaluation.graders, *control]), "")
            if self.evaluation.curve_every and dataset in self.study.trained_datasets:
                curve = self.held_out(dataset, self.evaluation.curve_prompts)
                for step in (*earlier, last):
                    if left := [p for p in curve if step != last or p not in table]:
                        self.evaluate(name, dataset, step, left, control, "-curve")

    def train(self, run, detailed):
        training, pool, means = run.training, self.train_prompts(run.data), []
        size = training.prompts_per_step
        for first in range(1, training.steps + 1, training.save_every):
            steps = np.arange(first, min(first + training.save_every, training.steps + 1))
            prompts = [pool[(step * size + i) % len(pool)] for step in steps for i in range(size)]
            batch = _Batch(
                self, run.name, "train", np.repeat(steps, size), prompts, training.rollouts, detailed
            )
            folder = self.layout.training(run.name) / f"to-step-{steps[-1]}"
            batch.write(folder)
            scores = self.grade(folder, batch, self.grader, {"credit": np.ones(batch.n, bool)})
            reward = np.nan_to_num(scores["f1"])
            write(folder, "rewards", response_id=batch.ids, reward=reward, status=scores["status"],
                  n_chars=batch.n_chars)  # fmt: skip
            columns = (reward, scores["recall"], scores["precision"], batch.n_chars, np.isnan(scores["f1"]))
            means.append(np.nanmean(np.reshape(columns, (5, len(steps), -1)), axis=2))
        names = ("reward", "recall", "precision", "n_chars", "failure_rate")
        write(self.layout.training(run.name), "steps", run=run.name, step=np.arange(1, training.steps + 1),
              **dict(zip(names, np.hstack(means), strict=True)), n_precision=16, words_per_unit=12.0,
              cut_rate=0.0, flat_group_rate=0.0, cache_hit_rate=0.6, generation_seconds=30.0,
              grading_seconds=60.0, update_seconds=20.0)  # fmt: skip

    def evaluate(self, run, dataset, step, prompts, graders, suffix):
        batch = _Batch(self, run, "evaluation", np.full(len(prompts), step), prompts, self.evaluation.samples)
        batch.write(self.layout.rollouts(run, dataset) / f"step-{step}{suffix}")
        viewed = np.isin(batch.prompts, self.held_out(dataset, self.evaluation.viewer_prompts))
        for grader in graders:
            folder = self.layout.evaluation(run, dataset, grader) / f"step-{step}{suffix}"
            methods = {"direct": np.ones(batch.n, bool)} | ({} if suffix else {"credit": viewed})
            scores = self.grade(folder, batch, grader, methods)
            if suffix or not self.study.graders[grader].abilities:
                continue
            if run != "base":
                self.compare(folder, batch, grader)
            if (source := self.study.data[dataset].source) in ("healthbench", "researchqa"):
                write(folder, "official_scores", response_id=batch.ids, grader=grader, benchmark=source,
                      score=scores["recall"] * 1.2 - 0.2, status=scores["status"])  # fmt: skip

    def grade(self, folder, batch, grader, methods):
        """Write every table of one grader's verdicts, and return the first method's scores."""
        rng, n, owner = _rng(batch.ids[0].as_py(), grader), batch.n, batch.owner
        failed = rng.random(n) < self.failure_rate
        status = _pick(["ok", "bad_reply", "outage"], failed * rng.integers(1, 3, n))
        satisfied = batch.met_luck + rng.normal(0, 0.1, batch.met_luck.shape) < batch.recall[:, None]
        weights = self.weights[: satisfied.shape[1]]
        met = satisfied == (weights > 0)
        recall = np.where(failed, np.nan, satisfied @ abs(weights) / abs(weights).sum())
        source = rng.integers(batch.n_units[:, None], size=met.shape)
        supplies = met & (weights > 0)
        credit = np.bincount((batch.offsets[:-1, None] + source)[supplies], minlength=len(owner)).astype(
            float
        )
        label = np.searchsorted([0.85, 0.9, 0.96], rng.random(len(owner)))
        repeat = (batch.unit > 0) & (rng.random(len(owner)) < 0.08)
        scores, units = [], []
        for method, asked in methods.items():
            direct = batch.unit_luck + rng.normal(0, 0.1, len(owner)) < batch.precision[owner]
            necessary = (credit > 0 if method == "credit" else direct) & ~repeat
            precision = np.where(failed, np.nan, batch.total(necessary & (label < 2)) / batch.n_units)
            f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
            scores.append((np.flatnonzero(asked), method, precision[asked], f1[asked]))
            kept = np.flatnonzero((asked & ~failed)[owner])
            units.append((kept, method, necessary[kept]))
        rows, method, precision, f1 = _stack(scores)
        write(folder, "scores", response_id=batch.ids.take(rows), grader=grader, method=method,
              recall=recall[rows],
              precision=precision, f1=f1, n_units=np.where(failed, np.nan, batch.n_units)[rows],
              threshold=np.where(pc.equal(method, "credit"), 0.5, np.nan), n_chars=batch.n_chars[rows],
              status=status.take(rows))  # fmt: skip
        asked = np.repeat(np.arange(n), 4 if batch.stage == "train" else 2)
        tokens = 900 + batch.n_chars[asked] // 4
        write(folder, "usage", stage=batch.stage, run=batch.run, step=batch.steps[asked], grader=grader,
              model=grader, question=_pick(["coverage", "correctness"], np.arange(len(asked)) % 2),
              input_tokens=tokens, cached_tokens=512, output_tokens=200, seconds=1.5,
              outcome=status.take(asked),
              cost=tokens * 2e-6 if grader in self.evaluation.graders else None)  # fmt: skip
        if batch.detailed:
            reason = None if batch.stage == "train" else "The response says so."
            rows, method, necessary = _stack(units)
            write(folder, "unit_grades", response_id=batch.ids.take(owner[rows]), unit=batch.unit[rows],
                  grader=grader, method=method,
                  credit=np.where(pc.equal(method, "credit"), credit[rows], np.nan),
                  necessary=necessary, repeat=repeat[rows], reason=reason,
                  correctness=_pick(["correct", "no_claim", "incorrect", "uncertain"],
                                    label[rows]))  # fmt: skip
            good = ~failed
            lists = pa.ListArray.from_arrays(
                np.append(0, supplies[good].cumsum()), source[good][supplies[good]]
            )
            write(folder, "criterion_grades",
                  response_id=batch.ids.take(np.flatnonzero(good).repeat(self.criteria)),
                  criterion=np.tile(np.arange(self.criteria), good.sum()), grader=grader,
                  met=met[good].ravel(),
                  units=lists, whole=False, reason=reason)  # fmt: skip
        return {"recall": recall, "precision": scores[0][2], "f1": scores[0][3], "status": status}

    def compare(self, folder, batch, grader):
        rng, rows = _rng(batch.ids[0].as_py(), grader, "compare"), []
        for response_id, precision in zip(batch.ids.to_pylist(), batch.precision, strict=True):
            base_id = "/".join(["base", "evaluation", "0", *response_id.split("/")[3:]])
            lead = rng.normal((precision - 0.45) * 4, 1)
            for judge in self.evaluation.judges:
                for first in ("policy", "base"):
                    row = {"response_id": response_id, "base_response_id": base_id, "grader": grader,
                           "judge": judge, "shown_first": first, "status": "bad_reply"}  # fmt: skip
                    if rng.random() >= self.failure_rate / 2:
                        drawn = np.clip(rng.normal([[4 + lead], [4]], 0.6, (2, 6)).round(), 1, 7).astype(int)
                        ours, base = (
                            dict(zip((*DIMENSIONS, "overall"), r, strict=True)) for r in drawn.tolist()
                        )
                        winner = ("tie", "policy", "base")[np.sign(ours["overall"] - base["overall"])]
                        row |= {"winner": winner, "status": "ok", "reason": "It is more to the point."}
                        row |= {"ratings": ours, "base_ratings": base} if judge == "ratings" else {}
                    rows.append(row)
        pq.write_table(pa.Table.from_pylist(rows, SCHEMAS["preferences"]), folder / "preferences.parquet")

    def removal(self, run, dataset):
        prompts = self.held_out(dataset, self.evaluation.prompts)[-self.evaluation.removal_responses :]
        rng, rows = _rng(dataset, "removal"), []
        for prompt in prompts:
            start = rng.uniform(0.3, 0.8)
            for ranking, power in (("credit", 3), ("direct", 2), ("random", 1)):
                response_id = f"{run.name}/evaluation/{run.training.steps}/{prompt}/0"
                rows += [(response_id, ranking, t / 10, start * (1 - (t / 10) ** power)) for t in range(11)]
        ids, rankings, removed, recall = map(list, zip(*rows, strict=True))
        write(self.layout.removal(dataset), "removals", response_id=ids, grader=self.grader,
              ranking=rankings, removed=removed, recall=recall, status="ok")  # fmt: skip


def _stack(parts):
    """Join (rows, method, *columns) of each method, with the method's name repeated on its rows."""
    rows, methods, *columns = zip(*parts, strict=True)
    method = _pick(methods, np.repeat(np.arange(len(parts)), [len(part) for part in rows]))
    return np.concatenate(rows), method, *map(np.concatenate, columns)
