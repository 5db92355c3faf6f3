"""Blocks in a terminal. Every string goes through ``rich.text.Text``, so none is read as markup."""

import io
from collections.abc import Iterable

from rich import box
from rich import table as rich_table
from rich import text as rich_text
from rich.console import Console, RenderableType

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
from twinbayes._records.escaping import printable

COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def show(blocks: Iterable[Block], console: Console) -> None:
    """Print the blocks, a blank line after each."""
    for block in blocks:
        console.print(_renderable(block))
        console.print()


def plain_text(blocks: Iterable[Block]) -> str:
    """The blocks without colour, at a fixed width."""
    out = io.StringIO()
    show(blocks, Console(file=out, width=100, force_jupyter=False, color_system=None))
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines()).strip()


def _renderable(block: Block) -> RenderableType:
    match block:
        case Heading(text):
            return _text(text, "bold underline")
        case Text(text, prose, note):
            return _text(" ".join(text.split()) if prose else text, "dim" if note else "")
        case Claim(text, holds):
            return (_text("✓ ", "green") if holds else _text("✗ Does not hold: ", "red")) + _text(
                text
            )
        case Banner(verdict, text):
            return _text(f"{verdict.upper()}: ", f"bold {COLOURS[verdict]}") + _text(text)
        case Figure(file, caption):
            return _text(f"{file}: {caption}", "dim")
        case ModelStatement(title, exposition):
            lines = (exposition.printed or exposition.source).splitlines()
            return rich_text.Text("\n").join([_text(title, "bold"), *map(_text, lines)])
        case Tabular():
            return _table(block)


def _table(block: Tabular) -> rich_table.Table:
    table = rich_table.Table(
        title=_text(block.caption, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for name, numeric in zip(block.header, block.numeric, strict=True):
        table.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in block.rows:
        table.add_row(*(_text(cell, COLOURS.get(cell, "")) for cell in row))
    return table


def _text(text: str, style: str = "") -> rich_text.Text:
    return rich_text.Text().append(printable(text), style)
