"""CSV, TSV and their kin."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import IO

import chardet
import numpy as np

from twinbayes.tables import dialect, quoting, regular
from twinbayes.tables.cells import HEAD_ROWS, Column, Row, RowBlock, Source, blocks_of
from twinbayes.tables.settings import Settings
from twinbayes.values import InputError

# From 2 to 8 MB at a time, the file of benchmarks/large_files.py takes about as long.
CHARACTERS_AT_A_TIME = 2**22  # for each 200 columns
_CHARACTERS_AHEAD = 2**27  # enough to keep Arrow's threads busy while the caller imports SciPy
_QUICKEST_READ = 2**17
_LONGEST_LINE = 2**22
_MOST_EXAMINED = 2**27  # bytes that chardet is given, which bounds its memory
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_FENCE = "```"  # around a table that was copied from Markdown


def read(file: IO[bytes], settings: Settings, wanted: Sequence[str]) -> Source:
    """Work out the dialect from the first lines."""
    encoding = settings.encoding or _encoding(file)
    file.seek(0)
    try:
        stream = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise InputError(f"--encoding is {encoding!r}; give one such as cp1250.") from None
    lines = list(islice(_lines(stream), HEAD_ROWS + (settings.header_row or 0)))
    try:
        delimiter = dialect.delimiter_of(lines, settings.delimiter, settings.header_row)
        shown = ("\n" if dialect.DECLARED.fullmatch(line) else line for line in lines)
        head: list[Row] = list(dialect.records(shown, delimiter))
    except csv.Error:
        raise InputError("it has a very long cell; look for a quote that is not closed.") from None
    guessed = encoding == "cp1252" and not settings.encoding
    notes = ["It is not UTF-8, and was read as Windows-1252; --encoding names another."] * guessed
    body = partial(_body, stream, delimiter, settings, notes)
    return Source(head, body, notes, comma_separated=delimiter == ",")


def _encoding(file: IO[bytes]) -> str:
    """chardet's answer. Its own limit of 200 kB would miss a first accent that lies far down."""
    file.seek(0)
    found = chardet.detect(
        file.read(_MOST_EXAMINED + 1).removesuffix(b"\x1a"),  # DOS's end-of-file mark is no text
        max_bytes=_MOST_EXAMINED,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise InputError("it is not text; give a CSV, TSV, xlsx or Parquet file, or --encoding.")
    return found["encoding"].replace("ascii", "utf-8")


def _body(
    stream: IO[str], delimiter: str, settings: Settings, notes: list[str], skipped: int, width: int
) -> Iterator[RowBlock]:
    """Arrow is fast, but takes only regular rows: from the first other one, Python takes over."""
    stream.seek(0)
    for _ in islice(dialect.records(_lines(stream), delimiter), skipped):
        pass

    def split(piece: bytes) -> list[Column] | None:
        return None if _FENCE.encode() in piece[-20:] else regular.split(piece, delimiter, width)

    size = CHARACTERS_AT_A_TIME * min(1 + width // 200, 10)
    background = ThreadPoolExecutor(2)  # one piece is parsed while the last one's chunks are joined
    try:
        jobs = ((piece, background.submit(split, piece)) for piece in _pieces(stream, size))
        ahead = deque(islice(jobs, _CHARACTERS_AHEAD // size))
        while ahead and (columns := ahead[0][1].result()):
            ahead.popleft()
            ahead.extend(islice(jobs, 1))
            yield RowBlock(skipped + 1 + np.arange(len(columns[0])), columns)
            skipped += len(columns[0])
    finally:
        background.shutdown(cancel_futures=True)
    streams = chain((io.StringIO(piece.decode()) for piece, _ in ahead), [stream])
    lines = chain.from_iterable(map(_lines, streams))
    rows = quoting.rows(lines, delimiter, skipped, settings.last_row, notes)
    yield from blocks_of(_of_width(rows, settings, skipped, width), skipped, width)


def _pieces(stream: IO[str], size: int) -> Iterator[bytes]:
    """Whole lines in UTF-8, ``size`` characters or a little more at a time."""
    step = min(size, _QUICKEST_READ)
    while any(parts := [stream.read(step) for _ in range(size // step)]):
        yield b"".join(part.encode() for part in [*parts, next(_lines(stream), "")])


def _lines(stream: IO[str]) -> Iterator[str]:
    while line := stream.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"it has a line of over {_LONGEST_LINE:,} characters; give a table.")
        yield "\n" if line.startswith(_FENCE) else line.removeprefix("\ufeff")


def _of_width(
    rows: Iterable[list[str]], settings: Settings, skipped: int, width: int
) -> Iterator[Row]:
    """Rows of the header's width. In any other, cells may have slipped into the wrong column."""
    for number, row in enumerate(rows, skipped + 1):
        if "".join(row[width:]).strip():
            raise InputError(
                f"row {number} has {len(row)} cells, and the header has {width}; quote a cell "
                "that holds the delimiter, or give --delimiter or --header-row."
            )
        if len(row) < width and "".join(row).strip() and not settings.drop_missing:
            raise InputError(
                f"row {number} has only {len(row)} of the header's {width} cells. Give "
                "--drop-missing to take the last ones as missing, or "
                f"--last-row {number - 1} if the table ends above it."
            )
        yield row[:width]
