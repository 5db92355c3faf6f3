"""Blocks as Markdown, and as HTML that needs no other file."""

import base64
from collections.abc import Sequence
from functools import cache
from urllib.parse import quote

import jinja2

from twinbayes._records import escaping, typeset
from twinbayes._records.blocks import (
    Banner,
    Block,
    Claim,
    Figure,
    Heading,
    ModelStatement,
    Tabular,
    Text,
)
from twinbayes._records.exposition import Step, as_latex

MARKS = {"pass": "✓", "fail": "✗", "inconclusive": "?"}


def as_markdown(title: str, blocks: Sequence[Block]) -> str:
    """For a repository browser; the figures are files beside it."""
    return "\n\n".join([f"# {escaping.markdown(title)}", *map(_markdown, blocks)]) + "\n"


def as_html(title: str, blocks: Sequence[Block]) -> str:
    """A whole page, with its figures inside."""
    return _template().render(title=title, blocks=blocks, page=True)


def as_notebook_html(blocks: Sequence[Block]) -> str:
    """A fragment for Jupyter, in the notebook's own colours."""
    return _template().render(blocks=blocks, page=False)


def _markdown(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escaping.markdown(text)}"
        case Text(text, note=True):
            return f"<sub>{escaping.markdown(text)}</sub>"
        case Text(text, prose):
            return _prose(text) if prose else escaping.markdown(text)
        case Claim(text, holds):
            return f"- {'✓' if holds else '✗ **Does not hold:**'} {_prose(text)}"
        case Banner(verdict, text):
            return f"> **{MARKS[verdict]} {verdict.capitalize()}.** {escaping.markdown(text)}"
        case Figure(file, caption):
            return f"![{escaping.markdown(caption)}]({file})\n\n*{_prose(caption)}*"
        case Tabular():
            return _markdown_table(block)
        case ModelStatement():
            return _markdown_model(block)


def _markdown_model(block: ModelStatement) -> str:
    shown = block.exposition
    lines = [
        f"& {formula}" + (f" && {as_latex(words)}" if words else "") + r" \\"
        for formula, words in shown.model
    ]
    parts = [
        f"### {escaping.markdown(block.title)}" if block.title else "",
        escaping.markdown(block.lead),
        _fenced_formula(r"\begin{aligned}", *lines, r"\end{aligned}") if lines else "",
        "\n".join(f"    {escaping.printable(line)}" for line in shown.printed.splitlines()),
        f"````python\n{shown.source}\n````" if shown.source else "",
        _prose(shown.remark),
        "**The exact answer**" if shown.derivation else "",
        *map(_markdown_step, shown.derivation),
    ]
    return "\n\n".join(filter(None, parts))


def _markdown_step(step: Step) -> str:
    return f"{escaping.markdown(step.words)}\n\n{_fenced_formula(step.formula)}".strip()


def _fenced_formula(*lines: str) -> str:
    r"""GitHub typesets a ``math`` fence, but it allows no ``\operatorname``, and breaks no line."""
    fence = "\n".join(["```math", *map(escaping.printable, lines), "```"])
    return fence.replace(r"\operatorname", r"\mathrm").replace(r"\qquad", r"\;")


def _markdown_table(table: Tabular) -> str:
    header, *rows = ([escaping.markdown(x) for x in row] for row in [table.header, *table.rows])
    for row, link in zip(rows, table.links, strict=False):
        row[0] = f"[{row[0]}]({quote(link)}/README.md)"
    rule = ["---:" if numeric else "---" for numeric in table.numeric]

    def lines(part: list[list[str]]) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *part])

    parts = [f"**{_prose(table.caption)}**", lines(rows[: table.unfolded])]
    if folded := rows[table.unfolded :]:
        opening = f"<details><summary>{len(folded):,} more rows</summary>"
        parts += [opening, lines(folded), "</details>"]
    return "\n\n".join(parts)


def _prose(text: str) -> str:
    spans = escaping.code_spans(text)
    return "".join(f"`{piece}`" if code else escaping.markdown(piece) for piece, code in spans)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("twinbayes._records", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "code_spans": escaping.code_spans,
        "highlighted": typeset.highlighted,
        "inches": typeset.inches,
        "mathml": typeset.mathml,
        "kind": lambda block: type(block).__name__,
        "printable": escaping.printable,
    }
    return environment.get_template("report.html.jinja", globals={"marks": MARKS})
