"""Notice the totals and footnotes of a table, which would pass for data."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from twinbayes.tables.cells import Column, RowBlock, as_mask, fold
from twinbayes.tables.numerals import is_number

LAST_ROWS = 5  # a total can have an average, a source and a date below it

_WORD = "(grand[ _]|sub[ -]?)?totals?"
_ALONE = "overall|(zwischen|gesamt)?summe|(ins)?gesamt|totaal|total[et]|sous-total|итого|合[计計]"
# Such as "Total", "Total 2024", "Sum of sales", and the "North Total" of a spreadsheet's subtotals.
# A longer cell is more likely a remark, unless it is in the last rows.
_TOTAL = (
    rf"^[\s*_]*(({_WORD}|sum)([ :(_-]+\S+( \S+)?)?|(\S+ ){{1,3}}\(?{_WORD}\)?|{_ALONE})[\s*_:.]*$"
)
_OPENS_AS_TOTAL = re.compile(rf"({_WORD}|sum)($|[ :(])")


def totals(block: RowBlock, *, ends_table: bool) -> dict[int, str]:
    """By row number, the cell that marks a row as a total."""
    found: dict[int, str] = {}
    for column in block.columns:
        if not column.has_words():
            continue
        labelled = as_mask(pc.match_substring_regex(column.trimmed(), _TOTAL, ignore_case=True))
        marked = np.flatnonzero(labelled).tolist()
        if ends_table:
            last = range(len(column))[-LAST_ROWS:]
            marked += [i for i in last if _OPENS_AS_TOTAL.match(fold(column.shown(i)))]
        # pandas calls its margins "All", which is also an answer in many a survey.
        if (named := column.positions_of("all")).size == 1:
            marked += [i for i in named if any(_sums_the_rest(x, i) for x in block.columns)]
        found = {int(block.rows[i]): column.shown(i) for i in marked} | found
    return dict(sorted(found.items()))


def footnote(
    last_blocks: Iterable[RowBlock], header_row: int, width: int
) -> tuple[int, str] | None:
    """The last row and its text, if it is a lone remark below an empty row."""
    *earlier, block = last_blocks
    *_, before, last = [header_row, *(x.rows[-1] for x in earlier), *block.rows[-2:]]
    cells = [cell for column in block.columns if (cell := column.shown(len(column) - 1))]
    is_remark = last > before + 1 and len(cells) == 1 < width and not is_number(cells[0])
    return (int(last), cells[0]) if is_remark else None


def _sums_the_rest(column: Column, index: int) -> bool:
    if not is_number(column.shown(index)):
        return False
    digits = (re.sub(r"[, ]", "", column.shown(i)) for i in range(len(column)))
    try:
        values = np.array([float(cell or 0) for cell in digits])
    except ValueError:
        return False
    return bool(np.count_nonzero(values) > 2 and np.isclose(2 * values[index], values.sum()))
