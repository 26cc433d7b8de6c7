import csv
import io
import re

import pytest
from markdown_it import MarkdownIt

from forkrl.analysis.stats import Estimate, Interval
from forkrl.report.table import PERCENT, WHOLE, Column, Table

HOSTILE = [
    "a | b", "a \\| b\\", "<script>alert(1)</script>", "**bold** _it_ `code` ~~out~~",
    "[x](javascript:y) ![i](u)", "# title #", "- item", "1. item", "> quote", "---", "===",
    "&amp; $x$", "__init__ snake_case", "+ more",
]  # fmt: skip


def table_of(text):
    return Table.simple(text, [Column("a", text), Column("b", "B", WHOLE)], [{"a": text, "b": -1}], [text])


@pytest.mark.parametrize("text", [*HOSTILE, "two\n\nlines"])
def test_markdown_renders_as_the_text_itself(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(table_of(text).markdown())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    plain = " ".join(text.split())
    assert ["".join(child.content for child in children) for children in inline] == [
        plain,
        plain,
        "B",
        plain,
        "-1",
        plain,
    ]


@pytest.mark.parametrize("text", [*HOSTILE, r"\input{/etc/passwd} 50% & ^^5c ~", "[1ex]", "*"])
def test_latex_gains_no_command_column_or_comment(text):
    def skeleton(source):
        source = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{\}", "", source.replace("\\\\", "\0"))
        return re.findall(r"\\[a-z]+|[\0&%$#_{}^~]", source)

    source = table_of(text).latex()
    assert skeleton(source) == skeleton(table_of("plain").latex())
    assert not re.search(r"^[\[*]", source, re.MULTILINE)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1"])
def test_csv_holds_no_formula_and_keeps_negative_numbers(text):
    assert list(csv.reader(io.StringIO(table_of(text).csv(), newline="")))[1] == [f"'{text}", "-1"]


def test_csv_keeps_commas_quotes_and_lines():
    text = 'a, "b"\nc'
    assert list(csv.reader(io.StringIO(table_of(text).csv(), newline="")))[1][0] == text


def test_how_an_estimate_and_its_difference_read():
    cell = Estimate(Interval(0.357, 0.3, 0.41), 2, 0.004, {"standard": Interval(-0.0001, -0.02, 0.02)})
    columns = [Column("run", "Policy"), Column("x", "X", PERCENT), Column("y", "Never measured", PERCENT)]
    means, differences = Table.simple("T", columns, [{"run": "fork", "x": cell}]).blocks()
    assert (means.header, means.rows) == (["Policy", "X"], [["fork", "35.7 [30.0, 41.0] ±0.4 (2 failed)"]])
    assert (differences.title, differences.rows) == (
        "Difference from standard",
        [["fork", "+0.0 [-2.0, 2.0]"]],
    )
