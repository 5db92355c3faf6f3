"""Open a command's files, choose their columns, and split their rows for ``--by``."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from twinbayes import tables
from twinbayes._cli.problem import Notes, progress, require_at_most, split
from twinbayes.values import InputError

type Groups[T] = dict[str | None, T]
"""Something for each label of ``--by``. Without that option, the only key is None."""
type Blocks = Iterable["tables.Numbers"]

MAX_GROUPS = 1000
MAX_CELLS = 10**8
LARGEST = 1e75  # the square of a product of two such numbers still fits in float64


@dataclass(frozen=True)
class Reader:
    """``sampled`` says whether the PyMC twin will be wanted. ``notes`` hold for all groups."""

    settings: "tables.Settings"
    by: str | None = None
    sampled: bool = False
    notes: Notes = field(default_factory=Notes)

    @contextmanager
    def open(self, path: Path, wanted: Sequence[str | None]) -> Iterator["tables.Table"]:
        """Open a table, and keep what it has to say when it has been read."""
        label = "standard input" if str(path) == "-" else path.name
        progress(f"Reading {label}")
        with tables.open_table(
            path, self.settings, list(filter(None, [*wanted, self.by]))
        ) as table:
            yield table
        self.notes.sentences += [f"{label}: {note}" for note in table.notes]

    def typed[T](self, data: T) -> Groups[T]:
        """Data from the options, in place of a file."""
        if self.by is not None:
            raise InputError("--by is given, but there is no file; leave it out.")
        return {None: data}

    def summarise[T](
        self,
        table: "tables.Table",
        summary: Callable[[Blocks], T],
        columns: Sequence[int],
        labelled: Sequence["tables.Labels"] = (),
        parser: "tables.Parser | None" = None,
        mends: Mapping[int, str] | None = None,
    ) -> Groups[T]:
        """The ``summary`` of each group's rows. The other arguments are as in ``tables.numbers``.

        The file is read once, so decimal marks and spellings are settled alike for all groups.
        """
        by = [] if self.by is None else [labels_of(table, self.by)]
        used = [*columns, *(labels.column for labels in [*labelled, *by])]
        if twice := [j for j in set(used) if used.count(j) > 1]:
            raise InputError(f"column {table.names[twice[0]]!r} is named in two options; choose.")
        blocks = tables.numbers(table, columns, parser, [*labelled, *by], mends)
        if not by:
            return {None: summary(blocks)}
        parts, found = _split_by_last_column(blocks), dict[str | None, T]()
        for group, code in by[0].levels().items():
            with self.within(group):
                found[group] = summary(parts.pop(code))
        return found

    @contextmanager
    def within(self, group: str | None) -> Iterator[None]:
        """An InputError raised inside names the group."""
        try:
            yield
        except InputError as error:
            if group is None:
                raise
            raise InputError(f"where {self.by} is {group!r}: {error}") from None

    def choose_columns(
        self,
        table: "tables.Table",
        option: str,
        chosen: Sequence[str] | None,
        left_out: Sequence[int],
    ) -> list[int]:
        """The columns that ``option`` names, or else all but an index; without ``left_out``."""
        if chosen:
            positions = [j for j in find_columns(table, chosen) if j not in left_out]
        else:
            left_out = [*left_out, *([] if self.by is None else [table.find(self.by)])]
            index = [j for j in table.saved_index if j not in left_out]
            table.notes.extend(f"{table.names[j]!r} is a saved index, left out." for j in index)
            positions = [j for j in table.names if j not in {*left_out, *index}]
        if not chosen and (unnamed := table.unnamed.intersection(positions)):
            name = table.names[min(unnamed)]
            raise InputError(
                f"{name} has no name, as a row index has none; give --drop '{name}', or list the "
                f"columns to use in {option}."
            )
        for j in positions:
            table.find(table.names[j])  # refuses two of one name
        return positions


def find_columns(table: "tables.Table", texts: Sequence[str] | None) -> list[int]:
    """The positions of the columns in a repeatable option. A name may itself hold a comma."""
    names = (name for x in texts or () for name in ([x] if table.has(x) else split([x])))
    return list(dict.fromkeys(map(table.find, names)))


def labels_of(table: "tables.Table", name: str, *known: str | None) -> "tables.Labels":
    """The column ``name`` as labels, among which the ``known`` are never missing values."""
    column = table.find(name)
    return tables.Labels(column, table.names[column], [x for x in known if x is not None])


def bounded(blocks: Blocks) -> Iterator["tables.Numbers"]:
    """Blocks that are to be held in memory."""
    cells = 0
    for block in blocks:
        cells += block.values.size
        require_at_most(cells, MAX_CELLS, "cells", "split the file, or work from Python")
        yield block


def joined(blocks: Blocks) -> "tables.Numbers":
    """All the rows in one block."""
    rows, values, names = zip(*bounded(blocks), strict=True)
    whole = tables.Numbers(np.concatenate(rows), np.concatenate(values), names[0])
    whole.require_below(LARGEST)
    return whole


def _split_by_last_column(blocks: Blocks) -> dict[int, list["tables.Numbers"]]:
    parts: defaultdict[int, list[tables.Numbers]] = defaultdict(list)
    for rows, values, names in bounded(blocks):
        for code in np.unique(values[:, -1]):
            keep = values[:, -1] == code
            parts[int(code)].append(tables.Numbers(rows[keep], values[keep, :-1], names[:-1]))
            require_at_most(len(parts), MAX_GROUPS, "groups for --by", "pool some of them")
    return parts
