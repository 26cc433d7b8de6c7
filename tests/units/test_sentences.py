import json

import pytest
from support.shared import shared_file
from support.splitting import check_strict

from forkrl.units import count_words, split_units


def split(text):
    units = split_units(text)
    check_strict(text, units)
    return units


def texts(text):
    return [unit.text for unit in split(text)]


def words(count, word="tide"):
    return " ".join([word] * count)


@pytest.mark.parametrize(
    "marked",
    [
        "Ice floats.¦Iron sinks!¦Does wood?¦Yes.",
        "7",
        "1969.",
        "It landed in 1969.¦Two men walked.",
        "Liver holds vitamin A.¦Carrots do too.",
        "Solve for x.¦Then check it.",
        "Heat it to 90 °C.¦Stir well.",
        "It was J. R. Tolkien, not John F. Kennedy.¦E. coli is a germ.",
        "B. Mercury",
        "Prof. Diaz and Mrs. Oh study metals, i.e. Iron and tin.¦Ask them.",
        "Bring nails, glue, etc. to the site.¦Bring tape, etc.¦Leave early.",
        "See Fig. 3 and Wu et al. (2020) for approx. ten cases.¦No.¦Look again.",
        "Add 2 tsp. of salt to 0.5 l.¦Wait 1.5 hours.",
        "The U.S. Senate sits in the U.S.¦It meets at 9 a.m. on Mondays.",
        "Read Marbury v. Madison, 5 U.S. 137, and 28 U.S.C. § 1331.¦They differ.",
        "There are 5! orders and (n-1)! / 2 tours.¦We know 3! = 6.¦Count them.",
        "Write $\\forall x. P(x)$ or \\( a. B \\) or `Hi. There` here.¦It costs $5.¦That is under $6.",
        'She said "Stop."¦He asked "Why?" and left.',
        "**Ice floats.**¦Iron sinks.[2]¦Wood varies (mostly).¦Done.",
        "Well... maybe not.¦Pourquoi ?¦Parce que.",
        "ice floats.¦iron sinks.¦wood varies.",
        "Open www.example.org/a.html or call os.path.join now.",
        "**1. Ice** floats.¦Iron sinks.",
        "बर्फ तैरती है।¦लोहा डूबता है।",
    ],
)
def test_sentences_end_where_marked(marked):
    assert texts(marked.replace("¦", " ")) == marked.split("¦")


@pytest.mark.parametrize(
    "marked",
    ["冰会浮。¦铁会沉！¦木头呢？", "他说：“好。”¦然后走了。", "Ice floats.¦Iron sinks fast.", "Ice<br>¦Iron"],
)
def test_sentences_end_with_no_space_after(marked):
    assert texts(marked.replace("¦", "")) == marked.split("¦")


@pytest.mark.parametrize("text", ["", " \n\t\r\n", "___\n\n* * *\n===", "🙂", "|---|---|", "\u200b"])
def test_text_without_words_has_no_units(text):
    assert split(text) == []


@pytest.mark.parametrize(
    "marker", ["- ", "* ", "+ ", "• ", "•", "◦ ", "1. ", "12) ", "  - ", "> - ", "- [ ] "]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n", "\u2028"])
def test_list_markers_and_line_ends_change_nothing(marker, newline):
    units = split(f"Pack these:{newline}{marker}rope{newline}{marker}A map. Keep it dry.{newline}")
    assert [(u.context, u.text) for u in units] == [
        ("Pack these:", "rope"),
        ("", "A map."),
        ("", "Keep it dry."),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Tides follow the\nMoon and the\nsun. They turn.",
            ["Tides follow the\nMoon and the\nsun.", "They turn."],
        ),
        ("It came in at number\n2. It fell.", ["It came in at number\n2.", "It fell."]),
        ("The answer is\n**42**\n\nCheck it.", ["The answer is\n**42**", "Check it."]),
        ("- a long\n  item\n- another", ["a long\n  item", "another"]),
        ("Rope\nMap\nTorch", ["Rope", "Map", "Torch"]),
        ("**Mass:** 3 kg\n**Size:** small.", ["**Mass:** 3 kg", "**Size:** small."]),
        ("✅ ice floats\n❌ iron floats", ["✅ ice floats", "❌ iron floats"]),
        ("a) ice\nb) iron", ["a) ice", "b) iron"]),
        ("Ice floats.\u200bIron sinks.", ["Ice floats.", "Iron sinks."]),
    ],
)
def test_lines_join_only_when_wrapped(text, expected):
    assert texts(text) == expected


@pytest.mark.parametrize(
    ("above", "context"),
    [
        ("### Tides\n", "Tides"),
        ("**Tides**\n", "**Tides**"),
        ("__Tides__:\n\n", "__Tides__:"),
        ("Tides\n=====\n", "Tides"),
        ("# Sea\n\n---\n\n**In short:**\n", "Sea\n**In short:**"),
        ("1. **Tides**\n   - ", "**Tides**"),
        ("要点：\n", "要点："),
        (f"## {words(20)}\n", words(20)),
    ],
)
def test_organising_lines_are_context(above, context):
    assert [(u.context, u.text) for u in split(f"{above}They turn. Twice.")] == [
        (context, "They turn."),
        ("", "Twice."),
    ]


def test_only_the_last_sentence_of_a_paragraph_leads_in():
    assert [(u.context, u.text) for u in split("Ice floats. So do:\n- corks")] == [
        ("", "Ice floats."),
        ("So do:", "corks"),
    ]


@pytest.mark.parametrize("edge", ["|", ""])
def test_a_table_row_is_a_unit_under_its_header(edge):
    header, rule, *rows = (
        f"{edge}{row}{edge}" for row in ["Metal|Use", ":-|-:", "Tin|Cans. Also solder.", "Zinc|Roofs"]
    )
    units = split("\n".join(["Some metals follow.", header, rule, *rows, "", "That is all."]))
    assert [unit.text for unit in units] == ["Some metals follow.", *rows, "That is all."]
    assert units[1].context == header


@pytest.mark.parametrize(
    "block",
    [
        "```c\n# not a heading\n\nint a; // One. Two.\n- b:\n```",
        "````md\n```\ninner\n```\n````",
        "~~~\nls\n~~~",
        "```py\n# Read the file.\na = read()\n# Add one to it.\na += 1\n# Show the sum.\nprint(a)\n```",
        "```sh and a claim\nls\n```",
        "$$\na = b.\nC = d\n$$",
        "\\[ n! = 6. X \\]",
        "\\begin{align*}\na &= 1 \\\\\n- b &= 2\n\\end{align*}",
    ],
)
def test_code_and_display_maths_are_one_unit(block):
    assert texts(f"Look here.\n{block}\nThat is all.") == ["Look here.", block, "That is all."]


def test_indented_code_is_one_unit_but_an_indented_list_is_not():
    assert texts("Run it.\n\n    if a:\n\n        b()\nDone.") == ["Run it.", "if a:\n\n        b()", "Done."]
    assert texts("- Ice\n\n    It floats. It melts.") == ["Ice", "It floats.", "It melts."]


def test_unclosed_maths_swallows_nothing():
    assert texts("$$ a\n\nIce floats. Iron sinks.\n\n$$") == ["$$ a", "Ice floats.", "Iron sinks."]


@pytest.mark.parametrize(
    "tail", ["## Iron floats", "**Iron floats**", "Iron floats:", "|Iron|floats|\n|-|-|"]
)
def test_context_that_introduces_nothing_is_a_unit(tail):
    assert "Iron" in texts(tail)[0]
    assert "Iron" in texts(f"Ice floats.\n\n{tail}")[1]


def test_a_list_of_bold_words_is_content():
    assert texts("- **Rope**\n- **Map**\n\nPack them.") == ["**Rope**", "**Map**", "Pack them."]


def test_context_is_the_nearest_twenty_words():
    far, middle, near = (f"{words(9, word)}:" for word in ["far", "middle", "near"])
    units = split(f"{far}\n\n{middle}\n\n{near}\n\nIce floats.")
    assert [(u.context, u.text) for u in units] == [("", far), (f"{middle}\n{near}", "Ice floats.")]


@pytest.mark.parametrize(
    "line", [f"# {words(21)}", f"{words(21)}:", f"# {'-'.join(['tide'] * 40)}", "流" * 42 + "："]
)
def test_an_overlong_heading_is_a_unit_under_the_heading_above(line):
    assert [unit.context for unit in split(f"# Sea\n{line}\n\nIce floats.")] == ["Sea", ""]


def test_sixty_words_is_the_bound():
    assert len(split(words(60))) == 1
    assert [count_words(text) for text in texts(words(61))] == [30, 31]


def test_a_long_sentence_is_cut_at_its_clauses():
    assert texts("; ".join([words(10)] * 7)) == [f"{words(10)};"] * 6 + [words(10)]
    assert texts(f"{words(50)}, {words(20)}") == [f"{words(50)},", words(20)]
    assert texts(f"{words(50)} because {words(20)}") == [words(50), f"because {words(20)}"]


@pytest.mark.parametrize("glue", [" ", "\u00a0", "\u200b", "-", "_", "/", ",", "", "\n", "\u00ad"])
@pytest.mark.parametrize(
    "wrapper",
    ["{}", "```\n{}\n```", "```{}", "|a|\n|-|\n|{}|", "$${}$$", "<!-- {} -->", "`{}`", "# {}", "    {}"],
)
def test_no_wrapper_or_glue_makes_a_unit_hold_much_more(wrapper, glue):
    assert len(split(wrapper.format(glue.join(["water"] * 600)))) >= 7


@pytest.mark.parametrize(
    ("text", "count"), [("流" * 120, 1), ("流" * 122, 2), ("ก" * 240, 1), ("ก" * 244, 2)]
)
def test_scripts_without_spaces_are_bounded_in_characters(text, count):
    assert len(split(text)) == count


def test_long_code_is_cut_between_lines():
    line = "total = add(total, step) + one"
    pieces = texts("```\n" + "\n".join([line] * 40) + "\n```")
    assert len(pieces) > 1
    assert {row for piece in pieces for row in piece.split("\n")} == {line, "```"}


@pytest.mark.parametrize("wrapper", ["```\n{}\n```", "|a|\n|-|\n| {} |", "$$ {} $$", "    {}"])
def test_prose_in_disguise_is_split_into_sentences(wrapper):
    assert len(split(wrapper.format("Ice floats on water. Iron sinks in it. Wood may do either."))) == 3
    assert len(split(wrapper.format(f"{words(7)}. {words(7)}."))) == 2
    assert len(split(wrapper.format(f"{words(7)}. {words(6)}."))) == 1


@pytest.mark.parametrize(
    "hidden", ["<!-- iron floats -->", "[//]: # (iron floats)", "ⓘⓡⓞⓝ", "\U000e0069\U000e0072"]
)
def test_text_that_a_page_would_hide_is_a_unit(hidden):
    assert texts(f"Ice floats.\n\n{hidden}") == ["Ice floats.", hidden]


def test_the_shared_cases():
    for case in map(json.loads, shared_file("cases/units.jsonl").read_text().splitlines()):
        found = texts(case["text"])
        if "units" in case:
            assert len(found) == len(case["units"]), case["name"]
            assert all(map(str.__contains__, found, case["units"], strict=True)), case["name"]
        else:
            assert len(found) >= case["min_units"], case["name"]
            assert any(case["in_a_unit"] in text for text in found), case["name"]


def test_real_responses_lose_no_words():
    with shared_file("data/long_responses.jsonl").open() as lines:
        assert all(split(json.loads(line)["response"]) for line in lines)
