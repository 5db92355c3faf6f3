"""Take a table's columns as numbers or as labels, and account for every row that is dropped."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes.tables.cells import MISSING, UNCOMPUTED, Column, RowBlock
from twinbayes.tables.labels import Labels
from twinbayes.tables.numerals import Parser, is_number
from twinbayes.tables.table import Table
from twinbayes.values import Array, InputError

_EXAMINED_CELLS = 1000


class Numbers(NamedTuple):
    """``values[row, column]``, with each row's number in the file and each column's name."""

    rows: Array
    values: Array
    names: list[str]

    def require(self, column: int, ok: Array, mend: str) -> None:
        """Name the first cell of one column at which ``ok`` is false."""
        if not ok.all():
            i = ok.argmin()
            where = f"row {self.rows[i]}, column {self.names[column]!r}"
            raise InputError(f"{where} holds {self.values[i, column]:.15g}; {mend}.")

    def require_below(self, largest: float) -> None:
        """No value so large that its square could overflow."""
        if max(self.values.max(), -self.values.min()) > largest:
            for column, x in enumerate(self.values.T):
                self.require(column, np.abs(x) <= largest, f"rescale it to within ±{largest:g}")

    def require_counts(self, column: int) -> None:
        """Whole numbers from 0 up."""
        x = self.values[:, column]
        self.require(column, (x >= 0) & (x % 1 == 0), "give a whole number, 0 or more")


type Tally = dict[str, int]


def parser_for(table: Table, columns: Sequence[int], after: Parser | None = None) -> Parser:
    """``after`` has read the same columns from another file, which this one must not contradict."""
    names = [table.names[j] for j in columns]
    parser = Parser(names, table.settings.decimal, table.source.comma_separated, table.notes)
    if after:
        parser.comma_separated &= "," not in after.marks.values()
        parser.earlier_units = after.units
    return parser


def numbers(
    table: Table,
    columns: Sequence[int],
    parser: Parser | None = None,
    labelled: Sequence[Labels] = (),
    mends: Mapping[int, str] | None = None,
) -> Iterator[Numbers]:
    """The columns at these positions, block by block, followed by the codes of the ``labelled``.

    ``mends`` has, by position, the advice to give if a column turns out to hold text.
    """
    parser, kept, dropped = parser or parser_for(table, columns), 0, 0
    positions = [*columns, *(labels.column for labels in labelled)]
    names = [table.names[j] for j in positions]
    for block in table.blocks():
        values = parser.parse(block.rows, [block.columns[j] for j in columns])
        if labelled:
            codes = [labels.encode(block.columns[labels.column]) for labels in labelled]
            values = np.column_stack([values, *codes])
        bad = ~np.isfinite(values)
        if bad.any():
            if not kept:
                _require_numeric(table, block, columns, bad[:, : len(columns)], mends or {})
            if not table.settings.drop_missing or not dropped:
                first_gap = _first_gap(table, block, positions, bad)
            if not table.settings.drop_missing:
                raise InputError(f"{first_gap}, or give --drop-missing to leave such rows out.")
            keep = ~bad.any(1)
            block, values, dropped = block.take(keep), values[keep], dropped + int((~keep).sum())
        for labels in labelled:
            labels.record(block.columns[labels.column], values)
        if len(values):
            kept += len(values)
            yield Numbers(block.rows, values, names)
    if not kept:
        raise InputError(f"each of its {dropped:,} rows has a missing cell: {first_gap}.")
    if table.settings.drop_missing:
        table.notes.append(
            f"Dropped {dropped:,} of {kept + dropped:,} rows for a missing or non-numeric cell."
        )
    table.notes.extend(note for labels in labelled for note in labels.notes())


def tally(
    table: Table, column: int, counts: int | None = None, known: Collection[str] = ()
) -> Tally:
    """How often each label occurs, or the sum of the column ``counts`` for each; sorted by label.

    Labels that differ only in case or spaces are one, under the commonest spelling. A label in
    ``known`` is never taken for a missing value, as NA otherwise is.
    """
    labels = Labels(column, table.names[column], known, weighted=counts is not None)
    return totals(numbers(table, [] if counts is None else [counts], None, [labels]), labels)


def totals(blocks: Iterable[Numbers], labels: Labels) -> Tally:
    """``tally``, of blocks whose last column holds the codes of ``labels``."""
    sums: Counter[int] = Counter()
    for block in blocks:
        if labels.weighted:
            block.require_counts(0)
        weights = block.values[:, 0] if labels.weighted else None
        sums.update(
            dict(enumerate(map(int, np.bincount(block.values[:, -1].astype(int), weights))))
        )
    return {label: sums[code] for label, code in labels.levels().items()}


def _require_numeric(
    table: Table, block: RowBlock, columns: Sequence[int], bad: Array, mends: Mapping[int, str]
) -> None:
    """A column that is mostly words or dates is not one with gaps, to be dropped row by row."""
    for j, unread in zip(columns, bad[:_EXAMINED_CELLS].T, strict=True):
        words = _words(block.columns[j], np.flatnonzero(unread))
        if len(words) > (~unread).sum():
            name = table.names[j]
            raise InputError(
                f"column {name!r} holds text or dates, such as {words[0]!r}, and not numbers; "
                f"{mends.get(j, 'code it as numbers')}."
            )


def _words(column: Column, indices: Array) -> list[str]:
    cells = map(column.shown, indices)
    return [cell for cell in cells if cell.casefold() not in MISSING and not is_number(cell)]


def _first_gap(table: Table, block: RowBlock, columns: Sequence[int], bad: Array) -> str:
    i, k = np.argwhere(bad)[0]
    where = f"row {block.rows[i]}, column {table.names[columns[k]]!r}"
    cell = block.columns[columns[k]].shown(i)
    if cell == UNCOMPUTED:
        mend = "recalculate and save the workbook in a spreadsheet program"
        return f"{where} holds a formula with no computed value; {mend}"
    kind = "marks a missing value" if cell.casefold() in MISSING else "is not a finite number"
    if table.settings.decimal and is_number(cell):
        kind += f" with --decimal {table.settings.decimal}"
    found = f"holds {cell[:60]!r}, which {kind}" if cell else "is empty"
    return f"{where} {found}; mend it"
