"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.formula import ArrayFormula

from twinbayes.tables.cells import HEAD_ROWS, UNCOMPUTED, Row, Source, blocks_of, fold
from twinbayes.tables.settings import Settings
from twinbayes.values import InputError, validate

type _Place = tuple[int, int]  # row and column, from 1

_NEVER_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calcOnSave=["'](0|false)""")


def read(file: IO[bytes], settings: Settings, wanted: Sequence[str]) -> Source:
    """One sheet, with the values that its formulas had when it was saved."""
    book = _open(file, data_only=False)
    sheet = _chosen(book.worksheets, settings, wanted)
    chose = settings.sheet is None and len(book.worksheets) > 1
    notes = [f"The sheet {sheet.title!r} was read; {settings.sheet_option} names another."] * chose
    results = cache(lambda: _results(sheet, file, notes))

    def rows() -> Iterator[Row]:
        found: dict[_Place, str | float] = {}
        for i, row in enumerate(_rows(sheet), 1):
            if not found and any(cell.data_type == "f" for cell in row):
                found = results()
            yield [found.get((i, j), _cell(cell)) for j, cell in enumerate(row, 1)]

    head = list(islice(rows(), HEAD_ROWS + (settings.header_row or 0)))
    widest = max(map(len, head), default=0)
    return Source(
        [[*row, *[""] * (widest - len(row))] for row in head],
        lambda skipped, width: blocks_of(islice(rows(), skipped, None), skipped, width),
        notes,
    )


def _chosen(sheets: list[Any], settings: Settings, wanted: Sequence[str]) -> Any:
    """The one that is named; or the only one with the wanted columns, or with anything."""
    if (name := settings.sheet) is None:
        cells = {
            sheet: {fold(_cell(x)) for row in islice(_rows(sheet), HEAD_ROWS) for x in row} - {""}
            for sheet in sheets
            if sheet.sheet_state == "visible"
        }
        filled = [sheet for sheet in cells if cells[sheet]] or sheets[:1]
        found = [sheet for sheet in filled if set(map(fold, wanted)) <= cells.get(sheet, set())]
        found = found or filled
    else:
        found = [sheet for sheet in sheets if fold(sheet.title) == fold(name)]
    if len(found) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in found or sheets)
        raise InputError(f"it has the sheets {titles}; choose one with {settings.sheet_option}.")
    return found[0]


def _open(file: IO[bytes], *, data_only: bool) -> Any:
    with _reading():
        return openpyxl.load_workbook(file, read_only=True, data_only=data_only)


def _results(sheet: Any, file: IO[bytes], notes: list[str]) -> dict[_Place, str | float]:
    """Each formula's saved value, or ``UNCOMPUTED``.

    A library that writes formulas cannot compute them. It saves no value (openpyxl), or saves 0
    and asks the spreadsheet program to calculate on opening (XlsxWriter).
    """
    places: set[_Place] = set()
    for cell in (cell for row in _rows(sheet) for cell in row if cell.data_type == "f"):
        spans = isinstance(cell.value, ArrayFormula)
        places.update(CellRange(cell.value.ref if spans else cell.coordinate).cells)
    results = {
        (i, j): UNCOMPUTED if cell.value is None and cell.data_type == "n" else _cell(cell)
        for i, row in enumerate(_rows(_open(file, data_only=True)[sheet.title]), 1)
        for j, cell in enumerate(row, 1)
        if (i, j) in places
    }
    zeros = [place for place, value in results.items() if value == 0]
    if not zeros or not _asks_to_be_calculated(file):
        return results
    supplied = {j for (_, j), value in results.items() if value not in (0, "", UNCOMPUTED)}
    if trusted := sum(j in supplied for _, j in zeros):
        notes.append(
            f"The workbook was never calculated. Formulas with the saved value 0 were read as 0 "
            f"where others in their column have values: {trusted:,}."
        )
    return results | {(i, j): UNCOMPUTED for i, j in zeros if j not in supplied}


def _asks_to_be_calculated(file: IO[bytes]) -> bool:
    """From the XML, as openpyxl reports this of a workbook that says nothing."""
    with _reading(), zipfile.ZipFile(file) as archive:
        parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        return any(_NEVER_CALCULATED.search(archive.read(name)) for name in parts)


def _rows(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut rows off
    rows = sheet.iter_rows()
    while True:
        with _reading():
            batch = list(islice(rows, HEAD_ROWS))
        if not batch:
            return
        yield from batch


def _cell(cell: Any) -> str | float:
    """A date or a truth value becomes text, never to be taken for a number.

    So does an integer with more digits than a float holds, which may be a label.
    """
    value = cell.value
    if type(value) is float or (type(value) is int and abs(value) <= validate.MAX_COUNT):
        return float(value)
    return "" if value is None else unescape(str(value))  # xlsx writes a carriage return as _x000D_


@contextmanager
def _reading() -> Iterator[None]:
    """openpyxl warns of styles that it lacks, and lets any error of a damaged file through."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        raise InputError(
            f"it is damaged, or is no xlsx workbook ({error}); save it as xlsx or CSV."
        ) from error
