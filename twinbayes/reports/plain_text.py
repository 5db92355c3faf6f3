"""Blocks as a string without colour, for a ``repr``."""

import io
from collections.abc import Iterable

from rich.console import Console

from twinbayes.reports.blocks import Block
from twinbayes.reports.terminal import show


def plain_text(blocks: Iterable[Block]) -> str:
    """As a terminal of 100 columns would show them."""
    out = io.StringIO()
    show(blocks, Console(file=out, width=100, force_jupyter=False, color_system=None))
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines()).strip()
