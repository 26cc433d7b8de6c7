"""Every table's columns. A table's files are all named `<table>.parquet`, so one glob finds them."""

import pyarrow as pa

from forkrl.grading.verdicts import DIMENSIONS

FORMAT_VERSION = 1
FORMAT_KEY = b"forkrl_format"

TEXT, INT, FLOAT, BOOL = pa.string(), pa.int32(), pa.float64(), pa.bool_()
MESSAGES = pa.list_(pa.struct({"role": TEXT, "content": TEXT}))
RATINGS = pa.struct(dict.fromkeys((*DIMENSIONS, "overall"), INT))


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, metadata={FORMAT_KEY: str(FORMAT_VERSION)})


SCHEMAS: dict[str, pa.Schema] = {
    # `in_table` and `in_curve` mark the dev and test prompts that the tables and the curves are measured on.
    # A `private` prompt's text, rubric and responses stay out of reports unless the user asks.
    "prompts": _schema(
        prompt_id=TEXT, dataset=TEXT, split=TEXT, messages=MESSAGES, reference=TEXT,
        in_table=BOOL, in_curve=BOOL, private=BOOL,
    ),
    "criteria": _schema(prompt_id=TEXT, criterion=INT, text=TEXT, weight=FLOAT, kind=TEXT),
    "drops": _schema(dataset=TEXT, reason=TEXT, count=INT),
    # `variant` is the run's name in the config, which its seeds share; `steps` is its last step.
    "runs": _schema(
        run=TEXT, variant=TEXT, reward=TEXT, beta=FLOAT, aggregation=TEXT, splitter=TEXT, seed=INT,
        trained_on=TEXT, steps=INT,
    ),
    # `stage` is train, evaluation, selection, baseline, offline, grade or audit.
    "responses": _schema(
        response_id=TEXT, prompt_id=TEXT, run=TEXT, step=INT, stage=TEXT, text=TEXT, finish_reason=TEXT,
    ),
    "units": _schema(response_id=TEXT, unit=INT, text=TEXT, context=TEXT, char_start=INT, char_end=INT),
    "criterion_grades": _schema(
        response_id=TEXT, criterion=INT, grader=TEXT, met=BOOL, units=pa.list_(INT), whole=BOOL, reason=TEXT,
    ),
    "unit_grades": _schema(
        response_id=TEXT, unit=INT, grader=TEXT, method=TEXT, credit=FLOAT, necessary=BOOL, repeat=BOOL,
        correctness=TEXT, reason=TEXT,
    ),
    # `method` is null where only recall was graded. `status` is ok, empty, or why the grade failed.
    "scores": _schema(
        response_id=TEXT, grader=TEXT, method=TEXT, recall=FLOAT, precision=FLOAT, f1=FLOAT, threshold=FLOAT,
        n_units=INT, n_chars=INT, status=TEXT, detail=TEXT,
    ),
    # What the trainer was given for a training response, after the failure rules.
    "rewards": _schema(response_id=TEXT, reward=FLOAT, status=TEXT, n_chars=INT),
    # `judge` is ratings or choice; `shown_first` and `winner` are policy or base, or tie for `winner`.
    "preferences": _schema(
        response_id=TEXT, base_response_id=TEXT, grader=TEXT, judge=TEXT, shown_first=TEXT, winner=TEXT,
        ratings=RATINGS, base_ratings=RATINGS, reason=TEXT, status=TEXT,
    ),
    "official_scores": _schema(response_id=TEXT, grader=TEXT, benchmark=TEXT, score=FLOAT, status=TEXT),
    # `ranking` is credit, direct or random; `removed` is the share of units taken out.
    "removals": _schema(
        response_id=TEXT, grader=TEXT, ranking=TEXT, removed=FLOAT, recall=FLOAT, status=TEXT,
    ),
    # `source_id` is the response as it was given; the other two ids are its graded copies in `responses`.
    "audit": _schema(
        source_id=TEXT, prompt_id=TEXT, grader=TEXT, reward=TEXT, change=TEXT, original_id=TEXT,
        response_id=TEXT, before=FLOAT, after=FLOAT, status=TEXT,
    ),
    "criterion_types": _schema(prompt_id=TEXT, criterion=INT, grader=TEXT, kind=TEXT),
    "new_weights": _schema(prompt_id=TEXT, criterion=INT, grader=TEXT, weight=FLOAT),
    # Prompts for which `what` could not be prepared. Runs that need it do not train on them.
    "unprepared": _schema(prompt_id=TEXT, what=TEXT, status=TEXT, detail=TEXT),
    # `level` is response or unit. Offline criteria have no `run` or `step`.
    "added_criteria": _schema(
        prompt_id=TEXT, run=TEXT, step=INT, criterion=INT, level=TEXT, text=TEXT, weight=FLOAT,
    ),
    # `judgment` is coverage, attribution, necessity, correctness or mean; `n` counts the verdicts compared.
    "selection": _schema(
        grader=TEXT, judgment=TEXT, r=FLOAT, r_low=FLOAT, r_high=FLOAT, n=INT, n_failed=INT, selected=BOOL,
    ),
    "steps": _schema(
        run=TEXT, step=INT, reward=FLOAT, recall=FLOAT, precision=FLOAT, n_precision=INT, n_chars=FLOAT,
        words_per_unit=FLOAT, failure_rate=FLOAT, cut_rate=FLOAT, flat_group_rate=FLOAT,
        cache_hit_rate=FLOAT, generation_seconds=FLOAT, grading_seconds=FLOAT, update_seconds=FLOAT,
        failed_n_chars=FLOAT,
    ),
    "usage": _schema(
        stage=TEXT, run=TEXT, step=INT, grader=TEXT, model=TEXT, question=TEXT, input_tokens=INT,
        cached_tokens=INT, output_tokens=INT, seconds=FLOAT, outcome=TEXT, cost=FLOAT,
    ),
}  # fmt: skip
