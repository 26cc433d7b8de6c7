import re
import shutil
import subprocess
import sys

import pytest
from support.pages import cases_in, graded_folder, prompt
from support.store import synthetic_store

from forkrl.analysis.catalogue import results
from forkrl.errors import InputError
from forkrl.report.html import AuditExample, cases, grades_summary, write_audit_page, write_grades_page
from forkrl.report.html.answers import read_answers
from forkrl.report.html.stored import Stored
from forkrl.report.html.study import study_sample
from forkrl.stages.report import write_report

SECRETS = ("question-secret", "rubric-secret", "answer-secret", "reference-secret")
PUBLIC = (prompt("open", "Why?", {"because": 1}), {"a": "Because. Idle.", "b": "UNGRADABLE", "c": ""})
PRIVATE = (
    prompt("shut", SECRETS[0], {SECRETS[1]: 1}, reference=SECRETS[3], private=True),
    {"a": f"{SECRETS[1]} {SECRETS[2]}.", "b": f"{SECRETS[2]} again."},
)


@pytest.fixture
def folder(tmp_path):
    return graded_folder(tmp_path, [PUBLIC, PRIVATE])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return synthetic_store(tmp_path_factory.mktemp("study"))


def test_private_text_is_in_no_page_unless_asked_for(folder):
    example = AuditExample("fork", "pad", "shut/a", "shut/b", 0, 1)
    for write in (write_report, lambda folder, **asked: write_audit_page(folder, [], [example], **asked)):
        html = write(folder).read_text()
        assert "-secret" not in html
        assert "Left out as private: 1" in html
        html = write(folder, show_private=True).read_text()
        assert all(secret in html for secret in SECRETS)


def test_means_count_private_and_empty_responses_but_no_failed_one(folder):
    rows = {row["run"]: row for row in grades_summary(folder).sections[0].rows}
    found = {run: (row["n"], row["n_failed"], row["precision"].value) for run, row in rows.items()}
    assert found == {"a": (2, 0, 0.75), "b": (1, 1, 0.0), "c": (1, 0, 0.0)}
    assert '<th scope="row">bad_reply</th>' in write_grades_page(folder).read_text()


def test_a_file_whose_every_grade_failed_still_gets_a_page(tmp_path):
    page = write_grades_page(graded_folder(tmp_path, [(PUBLIC[0], {"a": "OUTAGE"})]))
    [grading] = cases_in(page)[0]["answers"][0]["gradings"]
    assert (grading["status"], grading["precision"]) == ("outage", None)


@pytest.mark.parametrize(("bound", "size"), [("MAX_RESPONSES", 7), ("MAX_TEXT_CHARS", 28)])
def test_a_large_file_gives_a_stated_draw_of_whole_prompts(tmp_path, monkeypatch, bound, size):
    monkeypatch.setattr(cases, bound, size)
    entries = [(prompt(f"p{n}", "Why?", {"yes": 1}), {"a": "Yes.", "b": "Nay."}) for n in range(20)]
    page = write_grades_page(graded_folder(tmp_path / "one", entries))
    drawn = {case["key"]: len(case["answers"]) for case in cases_in(page)}
    assert list(drawn.values()) == [2, 2, 2]
    assert drawn.keys() != {"p0", "p1", "p2"}
    assert "6 responses to 3 prompts, a fixed random draw of prompts from 40 graded" in page.read_text()
    reordered = write_grades_page(graded_folder(tmp_path / "other", entries[::-1]))
    assert {case["key"] for case in cases_in(reordered)} == drawn.keys()


def test_a_prompt_with_more_responses_than_fit_is_shown_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MAX_RESPONSES", 2)
    [case] = cases_in(write_grades_page(graded_folder(tmp_path, [PUBLIC])))
    assert [answer["label"] for answer in case["answers"]] == ["a", "b"]


def test_the_grades_page_needs_only_the_base_install(folder):
    script = (
        "import pathlib, sys; sys.modules.update(dict.fromkeys(['matplotlib', 'torch', 'datasets']))\n"
        "from forkrl.stages.report import write_report; write_report(pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert len(cases_in(folder / "report.html")) == 1


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="neither a study's folder"):
        write_report(tmp_path)


def test_a_copied_study_gets_every_result_and_its_credit_graded_responses(study, tmp_path):
    copy = shutil.copytree(study.layout.root, tmp_path / "copy")
    page = write_report(copy)
    assert page == copy / "report.html"
    sections = re.findall(r'id="result-(\w+)"', page.read_text())
    assert sections[:2] == ["table_medical", "table_healthbench"]
    assert sorted(sections) == sorted(result.name for result in results(study))

    shown = [answer for case in cases_in(page) for answer in case["answers"]]
    scores = Stored(path.parent for path in copy.glob("runs/*/evaluation/medical/**/scores.parquet"))
    credited = {score["response_id"] for score in scores.rows("scores", method=["credit"])}
    assert credited and {answer["response_id"] for answer in shown} == credited


def test_a_study_leaves_healthbench_out_unless_asked(study):
    def datasets(show_private):
        return {case.question.group for case in study_sample(study, show_private=show_private).cases}

    assert datasets(False) == {"medical · test"}
    assert datasets(True) == {"medical · test", "healthbench · test"}


def test_the_units_marked_needed_are_those_that_precision_counts(study):
    layout = study.layout
    folders = (layout.rollouts("fork", "medical"), layout.evaluation("fork", "medical", "reference"))
    stored = Stored(folder / "step-4" for folder in folders)
    answers = read_answers(stored, [row["response_id"] for row in stored.rows("scores")])
    graded = [
        (grading.precision, [mark.state == "needed" for mark in verdicts.units])
        for answer in answers.values()
        for grading, verdicts in zip(answer.gradings, answer.verdicts, strict=True)
        if grading.status == "ok"
    ]
    assert len(graded) > 10
    assert [precision for precision, _ in graded] == [sum(marks) / len(marks) for _, marks in graded]
