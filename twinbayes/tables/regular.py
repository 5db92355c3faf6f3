"""The quick way through a text file: Arrow splits a piece in which each line is one whole row."""

import re
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

from twinbayes.tables.cells import BareNumbers, Column

_DECIMAL = re.compile(rb"-?\d*\.\d+([eE][+-]?\d+)?")
_CHUNKS = 8  # of a piece, which Arrow's threads share
_SMALLEST_CHUNK = 2**19  # bytes; the quickest size in benchmarks/large_files.py


def split(piece: bytes, delimiter: str, width: int) -> list[Column] | None:
    """The columns of these lines of UTF-8, or None unless each has ``width`` cells."""
    quoted = b'"' in piece
    if delimiter == " " or (quoted and (piece.count(b'"') % 2 or b' "' in piece)):
        return None
    parse = partial(_parse, piece, delimiter, quoted)
    as_text = cache(partial(parse, [pa.string()] * width))
    first_row = piece[: piece.find(b"\n")].split(delimiter.encode())
    # Whole numbers stay text, which must be searched for a mark that groups thousands.
    types = [pa.float64() if _DECIMAL.fullmatch(cell) else pa.string() for cell in first_row]
    arrays = (parse(types) if len(types) == width and pa.float64() in types else None) or as_text()
    if not arrays or (quoted and len(arrays[0]) != piece.count(b"\n", 0, -1) + 1):
        return None

    def column(j: int, cells: pa.Array) -> Column:
        if cells.type == pa.string():
            return Column(cells)
        # Unlike to_numpy, from_dlpack does not import pandas.
        return BareNumbers(np.from_dlpack(cells), first_row[j].decode(), lambda: as_text()[j])

    return [column(j, cells) for j, cells in enumerate(arrays)]


def _parse(
    piece: bytes, delimiter: str, quoted: bool, types: Sequence[pa.DataType]
) -> list[pa.Array]:
    """Empty if a row has another width, or a cell is not of its column's type."""
    schema = {str(j): kind for j, kind in enumerate(types)}
    chunk = max(len(piece) // _CHUNKS, _SMALLEST_CHUNK)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(piece),
            pyarrow.csv.ReadOptions(
                use_threads=len(piece) > chunk, block_size=chunk, column_names=schema
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=[], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return []
    return [x.chunk(0) if x.num_chunks == 1 else x.combine_chunks() for x in table.columns]
