"""Each table's numbers, against the same numbers worked out from the Parquet rows with numpy and scipy."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from support.results import csv_row, csv_rows, last_evaluation, stored

from forkrl.store.views import connect

MAIN = {"dataset": "medical", "split": "test"}


def rows_of(study, variant, table, dataset="medical", grader="reference", seeds=("", "-seed1"), **wanted):
    runs = ["base"] if variant == "base" else [variant + seed for seed in seeds]
    rows = [row for run in runs for row in stored(last_evaluation(study, run, dataset, grader), table)]
    return [r for r in rows if "-test-" in r["response_id"] and all(r[k] == v for k, v in wanted.items())]


def prompt_of(row):
    return row["response_id"].split("/")[3]


def values(rows, column):
    """Each prompt's values, without the failures."""
    found = {prompt_of(row): [] for row in rows}
    for row in rows:
        found[prompt_of(row)] += [] if row[column] is None else [row[column]]
    return found


def mean(by_prompt, prompts=None):
    return np.mean([value for prompt in prompts or by_prompt for value in by_prompt[prompt]])


def resampled(*sides):
    """scipy's interval, over prompts, of one side's mean or of the first less the second."""
    columns = [[f(side[prompt]) for prompt in sorted(side)] for side in sides for f in (sum, len)]

    def statistic(*drawn, axis):
        means = [
            total.sum(axis) / count.sum(axis) for total, count in zip(drawn[::2], drawn[1::2], strict=True)
        ]
        return means[0] - sum(means[1:])

    found = stats.bootstrap(columns, statistic, paired=True, method="percentile", rng=0)
    return approx(tuple(found.confidence_interval), abs=0.15 * found.standard_error)


def bounds(row, key):
    return row[f"{key}_low"], row[f"{key}_high"]


def outcomes(study, variant, judge, grader="reference"):
    pairs = defaultdict(list)
    for row in rows_of(study, variant, "preferences", grader=grader, judge=judge):
        pairs[row["response_id"]].append(row)
    found = {}
    for response, orders in pairs.items():
        if any(order["status"] != "ok" for order in orders):
            found[response] = "failed"
        elif judge == "ratings":
            lead = np.mean([o["ratings"]["overall"] - o["base_ratings"]["overall"] for o in orders])
            found[response] = "wins" if lead > 0 else "losses" if lead < 0 else "ties"
        else:
            both = orders[0]["winner"] + orders[1]["winner"]
            found[response] = {"policypolicy": "wins", "basebase": "losses"}.get(both, "ties")
    return found


@pytest.mark.parametrize("measure", ["recall", "precision", "f1", "n_chars"])
@pytest.mark.parametrize(("name", "grader"), [("table_medical", "reference"), ("table_control", "large")])
def test_means_intervals_differences_and_seed_spread(study, tables, name, grader, measure):
    def of(variant, **options):
        return values(rows_of(study, variant, "scores", grader=grader, method="direct", **options), measure)

    row, fork = csv_row(tables[name], **MAIN, run="fork"), of("fork")
    assert row[measure] == approx(mean(fork))
    assert bounds(row, measure) == resampled(fork)
    assert row[f"{measure}_failed"] == 120 - sum(map(len, fork.values()))
    assert row["n_failed"] == row["recall_failed"] > 0 == row["n_chars_failed"]
    seeds = [mean(of("fork", seeds=[seed])) for seed in ("", "-seed1")]
    assert row[f"{measure}_seed_sd"] == approx(abs(seeds[0] - seeds[1]) / 2**0.5)
    for variant in ("fork", "base"):
        row, ours, standard = csv_row(tables[name], **MAIN, run=variant), of(variant), of("standard")
        both = [prompt for prompt in ours if ours[prompt] and standard[prompt]]
        assert row[f"{measure}_vs_standard"] == approx(mean(ours, both) - mean(standard, both))
        assert bounds(row, f"{measure}_vs_standard") == resampled(
            *({p: s[p] for p in both} for s in (ours, standard))
        )


@pytest.mark.parametrize("judge", ["ratings", "choice"])
def test_each_judges_outcomes(study, tables, judge):
    found = outcomes(study, "fork", judge)
    counts, row = Counter(found.values()), csv_row(tables["table_judges"], **MAIN, run="fork", judge=judge)
    assert len(counts) == 4 and {name: row[f"n_{name}"] for name in counts} == counts
    assert row["win_rate"] == approx(counts["wins"] / (counts["wins"] + counts["losses"]))
    won = [{"response_id": key, "won": {"wins": 1, "losses": 0}.get(value)} for key, value in found.items()]
    assert bounds(row, "win_rate") == resampled(values(won, "won"))
    other = Counter(outcomes(study, "standard", judge).values())
    assert row["win_rate_vs_standard"] == approx(
        row["win_rate"] - other["wins"] / (other["wins"] + other["losses"])
    )
    orders = rows_of(study, "fork", "preferences", judge=judge)
    winners = [
        {o["winner"] for o in orders if o["response_id"] == key} for key in found if found[key] != "failed"
    ]
    assert row["orders_disagree"] == approx(np.mean([len(pair) > 1 for pair in winners]))
    main = csv_row(tables["table_medical"], **MAIN, run="fork")
    assert ((main["win_rate"], main["n_ties"]) == (row["win_rate"], row["n_ties"])) == (judge == "ratings")


def test_quality_needs_both_orders_and_is_paired_with_base(study, tables):
    found = outcomes(study, "fork", "ratings")
    orders = [
        o
        for o in rows_of(study, "fork", "preferences", judge="ratings")
        if found[o["response_id"]] != "failed"
    ]
    row = csv_row(tables["table_quality"], **MAIN, run="fork")
    for name in orders[0]["ratings"]:
        assert row[name] == approx(np.mean([order["ratings"][name] for order in orders]))
        assert row[name] - row[f"{name}_vs_base"] == approx(
            np.mean([o["base_ratings"][name] for o in orders])
        )
    assert row["n_failed"] == Counter(found.values())["failed"]


def test_the_official_score(study, tables):
    scores = values(rows_of(study, "fork", "official_scores", "healthbench"), "score")
    row = csv_row(tables["table_healthbench"], run="fork")
    assert row["official_score"] == approx(mean(scores))
    assert bounds(row, "official_score") == resampled(scores)


def test_a_negative_criterion_is_satisfied_when_it_is_not_met(study, tables):
    grades, row = (
        rows_of(study, "fork", "criterion_grades"),
        csv_row(tables["table_presence"], **MAIN, run="fork"),
    )
    # In the synthetic rubric, criterion 2 alone has negative points and is of the absence kind.
    assert row["presence"] == approx(np.mean([g["met"] for g in grades if g["criterion"] != 2]))
    assert row["absence"] == approx(np.mean([not g["met"] for g in grades if g["criterion"] == 2]))


def test_ablations_are_compared_with_their_first_run(tables):
    fork = csv_row(tables["table_medical"], **MAIN, run="fork")
    for name, run, settings in (
        ("table_aggregation", "fork_b1.25", ["F1", "F1.25"]),
        ("table_units", "fork_lines", ["sentences", "lines"]),
    ):
        first, second = csv_rows(tables[name], **MAIN)
        main = csv_row(tables["table_medical"], **MAIN, run=run)
        assert [first["setting"], second["setting"]] == settings
        assert (first["f1"], second["f1"]) == (fork["f1"], main["f1"])
        assert second["n_chars_vs_fork"] == approx(main["n_chars"] - fork["n_chars"])


@pytest.mark.parametrize(
    ("judgment", "table", "item", "verdict"),
    [
        ("criterion met", "criterion_grades", "criterion", lambda row: row["met"]),
        ("unit necessary", "unit_grades", "unit", lambda row: row["necessary"]),
        (
            "unit passes",
            "unit_grades",
            "unit",
            lambda row: row["correctness"] not in ("incorrect", "uncertain"),
        ),
        ("precision", "scores", "method", lambda row: row["precision"]),
    ],
)
def test_agreement_between_graders(study, tables, judgment, table, item, verdict):
    ours, theirs = (
        {
            (row["response_id"], row[item]): float(verdict(row))
            for variant in ("base", *study.runs)
            for row in rows_of(study, variant, table, grader=grader)
            if row.get("method", "direct") == "direct" and verdict(row) is not None
        }
        for grader in ("reference", "large")
    )
    x, y = np.array([(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()]).T
    row = csv_row(tables["table_agreement"], **MAIN, judgment=judgment)
    assert (row["n"], row["r"]) == (len(x), approx(stats.pearsonr(x, y).statistic))
    assert row["r_low"] < row["r"] < row["r_high"]
    assert row["same"] == (None if table == "scores" else approx(np.mean(x == y)))


def test_unit_removal(study, tables):
    rows = [row for row in stored(study.layout.removal("medical"), "removals") if row["removed"] == 0.4]
    credit, random = (
        values([r for r in rows if r["ranking"] == name], "recall") for name in ("credit", "random")
    )
    row = csv_row(tables["table_removal"], removed=0.4)
    assert (row["credit"], row["credit_vs_random"]) == approx((mean(credit), mean(credit) - mean(random)))
    for method in ("credit", "direct"):
        units = rows_of(study, "standard", "unit_grades", seeds=[""], method=method)
        share = csv_row(tables["table_removal"], **MAIN, method=method)["unnecessary"]
        assert share == approx(np.mean([not unit["necessary"] for unit in units]))


def test_failures_by_length(study, tables):
    band = [row for row in stored(study.layout.root, "rewards") if 250 <= row["n_chars"] < 500]
    row = csv_row(tables["table_failures"], stage="train", length="250 to 499")
    counts = Counter(response["status"] for response in band)
    assert (row["n_responses"], row["outage"], row["bad_reply"]) == (
        len(band),
        counts["outage"],
        counts["bad_reply"],
    )
    assert row["failure_rate"] == approx(1 - counts["ok"] / len(band))
    evaluated = csv_rows(tables["table_failures"], stage="evaluation")
    main = csv_rows(tables["table_medical"]) + csv_rows(tables["table_healthbench"])
    assert sum(row["n_failed"] for row in evaluated) == sum(row["n_failed"] for row in main)


def test_cost(study, tables):
    usage, total = stored(study.layout.root, "usage"), csv_row(tables["table_cost"], stage="total")
    assert total["requests"] == len(usage)
    assert total["failed_requests"] == sum(row["outcome"] != "ok" for row in usage)
    for column in ("input_tokens", "output_tokens", "cost"):
        assert total[column] == approx(sum(row[column] or 0 for row in usage))
    usage, row = stored(study.layout.training("fork"), "usage"), csv_row(tables["table_cost"], run="fork")
    assert row["cache_hit_rate"] == approx(
        512 * len(usage) / sum(request["input_tokens"] for request in usage)
    )
    assert row["cost"] is None


def test_selection_shows_what_was_stored(study, tables):
    for found in stored(study.layout.selection, "selection"):
        row = csv_row(tables["table_selection"], grader=found["grader"])
        assert (row[found["judgment"]], *bounds(row, found["judgment"])) == (found["r"], *bounds(found, "r"))
    assert "| large (selected) |" in tables["table_selection"].markdown()


def test_published_numbers_stand_beside_the_right_runs(tables):
    rows = {
        (row["run"], row["measure"]): row for row in csv_rows(tables["table_published"], dataset="medical")
    }
    main = {row["run"]: row for row in csv_rows(tables["table_medical"], **MAIN)}
    for run, published in (("standard", (0.357, 0.255, 0.031)), ("fork", (0.325, 0.532, 0.68))):
        for measure, value in zip(("recall", "precision", "win rate"), published, strict=True):
            assert rows[run, measure]["published"] == value
            assert rows[run, measure]["ours"] == main[run][measure.replace(" ", "_")]
    shorter = rows["fork_b1.25", "length, as a share of standard's"]
    assert shorter["ours"] == approx(main["fork_b1.25"]["n_chars"] / main["standard"]["n_chars"])
    presence = csv_row(tables["table_presence"], **MAIN, run="standard")
    assert rows["standard", "absence, less base's"]["ours"] == presence["absence_vs_base"]
    assert len(rows) == 9


def test_the_summary_view_has_each_seed_on_its_own(study):
    with connect(study.layout.root) as connection:
        rows = connection.sql("from summary").to_arrow_table().to_pylist()
    assert len(rows) == len({(r["run"], r["dataset"], r["split"], r["grader"]) for r in rows}) == 11 * 3 * 2
    key = {"run": "fork-seed1", **MAIN, "grader": "reference"}
    (row,) = (row for row in rows if key.items() <= row.items())
    scores = rows_of(study, "fork", "scores", seeds=["-seed1"], method="direct")
    assert (row["reward"], row["beta"], row["seed"], row["n_responses"]) == ("fork", 1, 1, 60)
    assert row["n_failed"] == sum(score["status"] != "ok" for score in scores)
    for measure in ("recall", "precision", "f1", "n_chars"):
        assert row[measure] == approx(mean(values(scores, measure)))
        assert bounds(row, measure) == resampled(values(scores, measure))
    counts = Counter(found for key, found in outcomes(study, "fork", "ratings").items() if "seed1" in key)
    assert [row[f"n_{name}"] for name in ("wins", "ties", "losses", "failed_comparisons")] == [
        counts[name] for name in ("wins", "ties", "losses", "failed")
    ]
