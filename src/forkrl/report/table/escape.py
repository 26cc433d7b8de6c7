"""Text from users and models stays text in a terminal, Markdown, LaTeX and a spreadsheet."""

import re

# C0 and C1 controls but tab and newline, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# An underscore inside a word is never emphasis, and is left alone so that names stay readable.
_MARKDOWN = re.compile(r"[\\`*|<>\[\]&~$#]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_LIST = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=](?!\d))")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
        "<": r"\textless{}", ">": r"\textgreater{}", '"': "{}''", "`": r"\textasciigrave{}",
        "\N{EN DASH}": "--", "±": r"$\pm$",
    }
)  # fmt: skip


def terminal(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def markdown(text: str) -> str:
    return _MARKDOWN_LIST.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", _one_line(text)))


def latex(text: str) -> str:
    escaped = _one_line(text).translate(_LATEX)
    # At the start of a row, these would be read as an option of the line break before it.
    return "{}" + escaped if escaped.startswith(("[", "*")) else escaped


def csv_cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return value


def _one_line(text: str) -> str:
    return terminal(" ".join(text.split()))
