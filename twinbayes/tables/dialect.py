"""Tell a text file's delimiter from its first lines.

``csv.Sniffer`` will not do: it stumbles over titles, decimal commas and files of one column.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from twinbayes.tables.numerals import is_number
from twinbayes.values import InputError

NO_DELIMITER = "\x1f"  # that of a file with one column
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_DELIMITER}
_CANDIDATES = "\t;|,"  # a tie goes to the first, as a comma is often there for other reasons
DECLARED = re.compile(r'\ufeff?"?sep=(.)"?\s*', re.IGNORECASE)


def delimiter_of(lines: Sequence[str], given: str | None, header_row: int | None) -> str:
    """The character that splits the most lines into one same number of cells."""
    if given is not None:
        delimiter = _NAMED.get(given.lower(), given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise InputError(f"--delimiter is {given!r}; give one character, tab, space or none.")
        return delimiter
    if lines and (declared := DECLARED.fullmatch(lines[0])) and declared[1] in _CANDIDATES:
        return declared[1]
    votes = {candidate: _votes(lines, candidate, header_row) for candidate in _CANDIDATES}
    best = max(votes, key=votes.__getitem__)
    if best == "," and header_row == 0 and all(is_number(x) for x in lines if x.strip()):
        raise InputError(
            "it has no header, and its commas may part columns or digits; "
            "give --delimiter , or --delimiter none."
        )
    if not votes[best] and _spaced_alike(lines[max((header_row or 0) - 1, 0) :]):
        raise InputError(
            "its spaces may part columns or group digits; "
            "give --delimiter space or --delimiter none."
        )
    return best if votes[best] else NO_DELIMITER


def records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    """The cells of each row. A quoted cell can run over several lines."""
    if delimiter == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _spaced_alike(lines: Sequence[str]) -> bool:
    """Whether the header has several words, and each line is a number in as many groups."""
    filled = [line for line in lines if line.strip()]
    widths = {len(re.split(" +", line.strip())) for line in filled}
    return len(filled) > 1 and len(widths) == 1 < min(widths) and all(map(is_number, filled[1:]))


def _votes(lines: Sequence[str], delimiter: str, header_row: int | None) -> int:
    try:
        parsed = list(records(lines, delimiter))[max((header_row or 0) - 1, 0) :]
    except csv.Error:  # under the wrong delimiter, a wide row is one cell beyond csv's limit
        return 0
    rows = [row for row in parsed if "".join(row).strip()]
    if not rows:
        return 0
    if header_row:
        return sum(len(row) > 1 for row in rows) if len(rows[0]) > 1 else 0
    widths = Counter(len(row) for row in rows)
    width = max(widths, key=lambda width: (widths[width] * (1 + (width > 1)), width))
    first = next(i for i, row in enumerate(rows) if len(row) == width)
    # Below the header of a single column, "1,5" is a number and "Yes, often" is a label.
    digits = first > 0 and len(rows[first - 1]) == 1 and is_number(delimiter.join(rows[first]))
    stragglers = sum(len(row) == 1 for row in rows[first:])
    return 0 if width == 1 or digits or stragglers >= widths[width] else widths[width]
