"""An open table: its columns by name, and its rows in blocks."""

import difflib
import io
import re
import reprlib
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from twinbayes.tables import header, summary_rows
from twinbayes.tables.cells import RowBlock, Source, fold, tidy
from twinbayes.tables.settings import Settings
from twinbayes.values import Array, InputError

MAX_COLUMNS = 20_000
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file; save it as a plain xlsx or as CSV",
    b"\x1f\x8b": "compressed; unpack it, or pipe it in and give - as the file",
    b"%PDF-": "a PDF; give a CSV, TSV, xlsx or Parquet file",
}
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas names one
_SHORT_LIST = reprlib.Repr(maxlist=20, maxstring=60)


@dataclass
class Table:
    """``names`` is keyed by position."""

    source: Source
    settings: Settings
    header_row: int
    width: int
    names: dict[int, str]
    unnamed: set[int]

    @property
    def notes(self) -> list[str]:
        """All that was skipped or assumed so far."""
        return self.source.notes

    @property
    def saved_index(self) -> list[int]:
        """The columns that are a data frame's index, by the file's own account or by their name."""
        named = [j for j, name in self.names.items() if _INDEX_NAME.fullmatch(name)]
        return sorted({*self.source.saved_index, *named})

    def has(self, name: str) -> bool:
        """Whether a column is called so."""
        return fold(name) in self._by_name

    def find(self, name: str) -> int:
        """A column's position, whatever the case and spaces of its name."""
        alike = self._by_name.get(fold(name), [])
        found = [j for j in alike if self.names[j] == tidy(name)] or alike
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name!r}; rename all but one.")
        if found:
            return found[0]
        names = list(self.names.values())
        close = difflib.get_close_matches(name, names, 1)
        mend = f"Did you mean {close[0]!r}?" if close else "See also --header-row and --delimiter."
        raise InputError(f"no column is called {name!r}; there are {self.listed()}. {mend}")

    def listed(self) -> str:
        """The columns' names, for a message."""
        return _SHORT_LIST.repr(list(self.names.values()))[1:-1]

    def blocks(self) -> Iterator[RowBlock]:
        """The rows below the header, without empty ones and repeats of the header.

        Totals and footnotes are looked for before the caller can meet them as bad cells.
        """
        earlier: list[RowBlock] = []
        totals: dict[int, str] = {}
        for block, following in pairwise(chain(self._data_blocks(), [None])):
            assert block is not None
            found = summary_rows.totals(block, ends_table=following is None)
            self._require_settled(found, block if following is None else following)
            if following is None:
                self._require_no_footnote([*earlier, block], found)
            earlier, totals = [block], totals | found
            if self.settings.totals == "drop":
                block = block.take(~np.isin(block.rows, [*found]))
            if block.rows.size:
                yield block
        if not earlier:
            raise InputError("it has no rows below its header.")
        if totals:
            (row, cell), more = next(iter(totals.items())), len(totals) - 1
            fate = "left out" if self.settings.totals == "drop" else "read as data"
            others = f", with {more:,} more" if more else ""
            self.notes.append(f"Row {row} holds {cell[:60]!r}, like a total: {fate}{others}.")

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for j, name in self.names.items():
            positions.setdefault(fold(name), []).append(j)
        return positions

    def _data_blocks(self) -> Iterator[RowBlock]:
        skipped: Counter[str] = Counter()
        end = self.settings.last_row or np.inf
        for block in self.source.body(self.header_row, self.width):
            if block.rows[0] > end:
                break
            block = block.take(block.rows <= end)
            self._require_nothing_beside(block)
            filled, repeats = _filled(block), self._repeats_of_header(block)
            skipped.update({"empty rows": (~filled).sum(), "repeats of the header": repeats.sum()})
            if (keep := filled & ~repeats).any():
                yield block.take(keep)
        self.notes.extend(f"Skipped {what}: {count:,}." for what, count in (+skipped).items())

    def _require_nothing_beside(self, block: RowBlock) -> None:
        for j, column in enumerate(block.columns):
            if j not in self.names and (filled := column.filled()).any():
                raise InputError(
                    f"row {block.rows[filled.argmax()]} has a value in column {j + 1}, which has "
                    "no name; name that column, or empty it."
                )

    def _repeats_of_header(self, block: RowBlock) -> Array:
        """Files that were joined end to end have them."""
        named = [j for j in self.names if j not in self.unnamed] if self.header_row else []
        repeats = np.zeros(block.rows.size, dtype=bool)
        if named:
            for i in block.columns[named[0]].positions_of(self.names[named[0]]):
                repeats[i] = all(
                    fold(block.columns[j].shown(i)) == fold(self.names[j]) for j in named
                )
        if repeats.any() and len(self.names) == 1:
            raise InputError(
                f"row {block.rows[repeats.argmax()]} repeats the header, and may be a value; "
                "remove it, or give --header-row (0 if the file has no header)."
            )
        return repeats

    def _require_settled(self, totals: dict[int, str], latest: RowBlock) -> None:
        """``--last-row`` vouches only for the rows just above it, which its user has looked at."""
        if self.settings.totals:
            return
        last = int(latest.rows[-1])
        for row, cell in totals.items():
            near_end = last - row < summary_rows.LAST_ROWS
            if near_end and self.settings.last_row:
                continue
            ends = (
                f"; or give --last-row {row - 1} to end the table above it, or --last-row {last} "
                "to use every row"
            )
            raise InputError(
                f"row {row} holds {cell[:60]!r}, like a total. Give --totals drop to leave such "
                f"rows out, or --totals keep if they are data{ends * near_end}."
            )

    def _require_no_footnote(self, last: list[RowBlock], totals: dict[int, str]) -> None:
        found = summary_rows.footnote(last, self.header_row, len(self.names))
        if found is None or found[0] in totals:
            return
        row, cell = found
        if self.settings.last_row is None:
            raise InputError(
                f"row {row} holds {cell[:60]!r}, like a footnote; give --last-row {row - 1} to end "
                f"the table above it, or --last-row {row} to use every row."
            )
        self.notes.append(f"Row {row} holds {cell[:60]!r}, like a footnote, and was read as data.")


@contextmanager
def open_table(path: Path, settings: Settings, wanted: Sequence[str] = ()) -> Iterator[Table]:
    """Open a file, or standard input for ``-``. An InputError raised inside gains its name."""
    label = "standard input" if str(path) == "-" else str(path)
    try:
        with ExitStack() as stack:
            yield _table(_source(_seekable(path, stack), settings, wanted), settings, wanted)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except UnicodeError:
        mend = "name its encoding with --encoding, such as cp1250 or shift_jis"
        raise InputError(f"{label}: its text could not be decoded; {mend}.") from None
    except (OSError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{label}: it could not be read ({reason}).") from None


def _seekable(path: Path, stack: ExitStack) -> IO[bytes]:
    """A pipe is copied to a temporary file, since its start is read more than once."""
    if str(path) != "-":
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if file.seekable():
            return file
    elif sys.stdin is None or sys.stdin.isatty():
        raise InputError("nothing is piped in.")
    else:
        file = sys.stdin.buffer
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _source(file: IO[bytes], settings: Settings, wanted: Sequence[str]) -> Source:
    """By the file's first bytes, since its name may be wrong. Each reader loads only if used."""
    start = file.read(8)
    for signature, what in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise InputError(f"it is {what}.")
    if start.startswith(b"PK\x03\x04"):
        from twinbayes.tables.workbook import read
    elif _is_parquet(start, file):
        from twinbayes.tables.parquet import read
    else:
        from twinbayes.tables.text import read
    return read(file, settings, wanted)


def _is_parquet(start: bytes, file: IO[bytes]) -> bool:
    """A table's header may begin with the same letters, but goes on as text.

    Parquet goes on with a binary structure, whose first byte is a control character. If that is
    unusual, the file is still known by its end: the length of its footer, and the letters again.
    """
    if not start.startswith(b"PAR1") or file.seek(0, io.SEEK_END) < 12:
        return False
    file.seek(-5, io.SEEK_END)
    return start[4] == 0x15 or file.read() == b"\0PAR1"


def _table(source: Source, settings: Settings, wanted: Sequence[str]) -> Table:
    width = max(map(len, [source.names or [], *source.head]))
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if source.names:
        row, titles, used = 0, list(map(tidy, source.names)), np.ones(width, dtype=bool)
    else:
        row, filled = (
            header.find(source.head, settings.header_row, wanted),
            header.occupied(source.head),
        )
        titles = list(map(tidy, source.head[row - 1])) if row else [""] * width
        used = filled[row:].any(0)
        if filled[: max(row - 1, 0)].any() and settings.header_row is None:
            source.notes.append(f"Row {row} was taken as the header; --header-row names another.")
    names = {j: title or f"column {j + 1}" for j, title in enumerate(titles) if title or used[j]}
    unnamed = {j for j in names if not titles[j]} if any(titles) else set()
    return Table(source, settings, row, len(titles), names, unnamed)


def _filled(block: RowBlock) -> Array:
    """Which rows hold anything. In most files the first column settles it."""
    filled = np.zeros(block.rows.size, dtype=bool)
    for column in block.columns:
        filled |= column.filled()
        if filled.all():
            break
    return filled
