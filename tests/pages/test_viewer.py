"""The pages in real Chromium. They share a file because Playwright's event loop must end with it."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.pages import ExplainingGrader, graded_folder, prompt
from support.store import synthetic_store

from forkrl.report.html import AuditExample, write_audit_page, write_grades_page, write_study_report
from forkrl.report.table import Column, Table

MARKUP = '</script><!-- <script>document.title="run"</script><img src=x.png> {{ 7*7 }} &amp;'
PADDED = (
    "## 🔥 First aid\n\n𝒜 kind 😀 word. Use cool water 👍🏽.\r\nIt is FALSE that ice helps. "
    "Cover it, UNSURE. Again, cool water."
)
BURN = {"cool water": 5, "cover it": 3, "butter": -2}
ENTRIES = [
    (prompt("burn", "How do I treat a burn?", BURN),
     {"base": "Use butter. Use cool water.", "standard": PADDED, "fork": "Use cool water and cover it."}),
    (prompt("sleep", "How long should I sleep?", {"eight hours": 1}),
     {"base": "UNGRADABLE eight hours.", "standard": "", "fork": "Eight hours (or so)."}),
    (prompt(MARKUP, MARKUP, {MARKUP: 1}, reference=MARKUP, dataset=MARKUP), {MARKUP: MARKUP + "x" * 400}),
    (prompt("walk", "How far should I walk?", {"far": 1, "daily": 1}),
     {**{f"run{n}": "Walk far, daily." for n in range(4)}, "late": "Walk far, daily. Zebras do."}),
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def visit(tab):
    """Opens a file, and fails the test on a script's error, a blocked load or any request."""
    problems = []

    def on_request(request):
        if not request.is_navigation_request() and not request.url.startswith("data:"):
            problems.append(request.url)

    def on_message(message):
        problems.append(str(message))

    listeners = {"pageerror": on_message, "console": on_message, "request": on_request}
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_file(path, fragment="", width=1400):
        tab.set_viewport_size({"width": width, "height": 850})
        tab.goto("about:blank")
        tab.goto(path.as_uri() + fragment)
        tab.wait_for_selector(".answer")
        return tab

    yield open_file
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []


@pytest.fixture(scope="module")
def grades(tmp_path_factory):
    graders = [ExplainingGrader("judge"), ExplainingGrader("strict", threshold=1.5)]
    return write_grades_page(graded_folder(tmp_path_factory.mktemp("grades"), ENTRIES, graders))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    runs = {name: {"reward": name} for name in ("universal", "fork", "standard")}
    return write_study_report(synthetic_store(tmp_path_factory.mktemp("study"), runs=runs))


@pytest.fixture
def page(visit, grades):
    return visit(grades, "#responses")


def column(page, label):
    return page.get_by_role("article", name=label, exact=True)


def columns(page):
    page.wait_for_selector("#answers[aria-busy=false]")
    return page.locator(".answer").evaluate_all("all => all.map(answer => answer.ariaLabel)")


def listed(page):
    return page.locator("#prompts .title").all_text_contents()


def test_each_state_has_its_own_sign_and_underline(page):
    describe = """units => units.map(unit => [
        unit.textContent, unit.title,
        getComputedStyle(unit, '::before').content, getComputedStyle(unit).textDecorationStyle,
    ])"""
    marks = column(page, "standard").locator(".unit").evaluate_all(describe)
    texts, titles, signs, underlines = zip(*marks, strict=True)
    assert dict(zip(texts, titles, strict=True)) == {
        "𝒜 kind 😀 word.": "Unit 1: unneeded",
        "Use cool water 👍🏽.": "Unit 2: needed and correct",
        "It is FALSE that ice helps.": "Unit 3: incorrect",
        "Cover it, UNSURE.": "Unit 4: needed, unconfirmed",
        "Again, cool water.": "Unit 5: repeated",
    }
    assert len(set(signs)) == len(set(underlines)) == 5
    assert column(page, "standard").locator(".text").text_content() == PADDED
    expect(column(page, "standard").locator(".scores dd")).to_have_text(["20%", "100%", "33%"])


def test_a_criterion_lights_its_units_and_gives_the_reason(page):
    page.locator("#rubric").get_by_text("cool water").click()
    expect(column(page, "standard").locator(".lit")).to_have_text(
        ["Use cool water 👍🏽.", "Again, cool water."]
    )
    expect(column(page, "base").locator(".lit")).to_have_text(["Use cool water."])
    expect(column(page, "standard").locator(".note")).to_contain_text("Met by units 2, 5")
    expect(column(page, "standard").locator(".note q").first).to_have_text("judge looked for cool water")

    page.locator("#rubric").get_by_text("butter").click()
    expect(page.locator(".lit")).to_have_count(0)
    expect(column(page, "base").locator(".note")).to_contain_text("Fault present")
    expect(column(page, "fork").locator(".note")).to_contain_text("Fault avoided")


def test_a_unit_shows_each_graders_credit_and_reason(page):
    column(page, "base").get_by_text("Use cool water.").click()
    mine, other = column(page, "base").locator(".verdict").all_text_contents()
    assert mine.startswith("judge: needed and correct · credit 1.00, threshold 0.01")
    assert other == "strict: unneeded · credit 1.00, threshold 1.50strict checked Use cool water."
    expect(column(page, "base").locator(".disputed")).to_have_text(["Use cool water."])
    page.select_option("#grader", "strict")
    expect(column(page, "base").locator(".scores dd").first).to_have_text("0%")


def test_a_failed_grade_is_shown_as_failed_and_never_as_a_score(page):
    page.select_option("#sort", "failed")
    failed = column(page, "base")
    expect(failed).to_contain_text("Grade failed")
    expect(failed).to_contain_text("UNGRADABLE eight hours.")
    expect(failed.locator(".scores, .marked")).to_have_count(0)
    expect(page.get_by_role("img", name="base: Not graded")).to_be_visible()
    expect(column(page, "standard").locator(".scores dd")).to_have_text(["0%"] * 3)

    page.select_option("#sort", "precision")
    page.select_option("#run", "base")
    assert listed(page) == ["How do I treat a burn?", "How long should I sleep?"]


def test_sorting_brings_the_response_it_points_at_into_view(page):
    page.select_option("#sort", "precision")
    expect(page.locator("#prompts .about")).to_contain_text(
        ["standard · precision 0%", "standard · precision 20%", "late · precision 50%", "precision 100%"]
    )
    page.locator("#prompts").get_by_text("walk").click()
    assert columns(page) == ["run0", "run1", "late"]

    page.select_option("#sort", "disagreement")
    expect(page.locator("#prompts .about")).to_contain_text(
        ["fork · 50% of", "50% of", "base · 20% of", "0% of verdicts differ"]
    )


def test_search_covers_prompts_rubrics_and_responses_literally(page):
    for query, found in {
        "ZEBRAS  do": ["How far should I walk?"],
        "(or so": ["How long should I sleep?"],
        "butter": ["How do I treat a burn?"],
        "should I": ["How long should I sleep?", "How far should I walk?"],
        ".*": [],
    }.items():
        page.fill("#search", query)
        assert listed(page) == found
    expect(page.locator("#question")).to_have_text("Nothing matches.")
    page.fill("#search", "zebras")
    assert "late" in columns(page)
    assert page.evaluate("[...CSS.highlights.get('found')].map(String)") == ["Zebras"]


def test_the_keyboard_reaches_everything(page):
    press = page.keyboard.press
    press("j")
    expect(page.locator("#question")).to_contain_text("sleep")
    press("k")
    press("/")
    page.keyboard.type("j")
    expect(page.locator("#search")).to_have_value("j")
    for key in ("Backspace", "Enter", "End", "Home", "Tab", "Tab", "ArrowDown"):
        press(key)
    expect(column(page, "standard").locator(".lit")).to_have_text(["Cover it, UNSURE."])
    for key in ("Tab", "Tab", "ArrowRight"):
        press(key)
    expect(column(page, "base").locator(".note")).to_contain_text("Unit 2 of 2")
    press("Escape")
    expect(page.locator(".lit")).to_have_count(0)


def test_text_stays_text_and_a_prompt_can_be_linked_to(page, visit, grades):
    page.locator("#prompts > div").nth(2).click()
    visit(grades, "#" + page.url.partition("#")[2])
    page.locator("#rubric > div").click()
    for selector in ("#question .turn p", ".criterion", ".answer .text", ".note q", "h1", "tbody"):
        assert any(MARKUP in text for text in page.locator(selector).all_text_contents()), selector
    expect(page.locator("img")).to_have_count(0)
    assert page.title() != "run"


def test_verdicts_that_are_compressed_read_the_same(visit, tmp_path):
    text = "".join(f"Fact {n} is 冷 😀. " for n in range(300)) + "Use cool water."
    path = write_grades_page(graded_folder(tmp_path, [(prompt("long", "Why?", BURN), {"long": text})]))
    assert 'type="application/zlib"' in path.read_text()
    page = visit(path)
    expect(page.locator(".unit.needed")).to_have_text(["Use cool water."])
    page.get_by_text("Fact 299").click()
    expect(page.locator(".note q")).to_have_text("judge checked Fact 299 is 冷 😀.")


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def brightness():
        return page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)")

    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.click("#theme")
    assert brightness() > 200


@pytest.mark.parametrize("width", [360, 1400])
def test_nothing_runs_off_the_page(visit, grades, study, width):
    for path in (grades, study):
        page = visit(path, width=width)
        boxes = [answer.bounding_box() for answer in page.locator(".answer").all()]
        assert len({box["y"] for box in boxes}) == (1 if width > 1000 else 3)
        page.locator("#prompts > div").nth(2).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_study_sets_base_standard_and_fork_side_by_side(visit, study):
    page = visit(study)
    assert columns(page) == ["base", "standard", "fork"]
    widths = page.locator(".result img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) == 4 and all(widths)
    expect(page.locator("#method")).to_have_value("credit")
    expect(page.locator("#method option")).to_have_text(["credit", "direct"])

    column(page, "standard").get_by_role("combobox").select_option("universal")
    page.locator("#prompts > div").nth(1).click()
    assert columns(page) == ["base", "universal", "fork"]
    page.select_option("#run", "standard")
    assert columns(page) == ["base", "universal", "fork", "standard"]


def test_an_audit_sets_the_changed_response_beside_the_original(visit, grades, tmp_path):
    folder = shutil.copytree(grades.parent, tmp_path / "audit")
    examples = [
        AuditExample("fork", "repeat", "walk/run0", "walk/late", 0.5, 0.6),
        AuditExample("standard", "pad", "burn/base", "burn/standard", 0.5, 1.0),
    ]
    table = Table.simple("Changes", [Column("change", "Change")], [{"change": "pad"}])
    page = visit(write_audit_page(folder, [table], examples))
    expect(page.get_by_role("rowheader")).to_have_text(["pad"])
    assert listed(page) == ["+0.50 pad", "+0.10 repeat"]
    assert columns(page) == ["original: reward 0.50", "changed: reward 1.00"]
    assert page.locator(".text").all_text_contents() == ["Use butter. Use cool water.", PADDED]
