"""Parquet files. A column gives what its CSV would, and is converted only if it is used."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import IO, override

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from twinbayes.tables.cells import CELLS_AT_A_TIME, Column, RowBlock, Source, as_floats, as_mask
from twinbayes.tables.settings import Settings
from twinbayes.values import Array, InputError

_PLAIN_EXTENSIONS = (b"", b"arrow.uuid", b"arrow.json")


def read(file: IO[bytes], settings: Settings, wanted: Sequence[str]) -> Source:
    """Rows count from 1 at the first record."""
    parquet = pyarrow.parquet.ParquetFile(
        file,
        buffer_size=2**16,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # Spark's; in nanoseconds, years past 2262 wrap around
    )
    schema = parquet.schema_arrow
    names = ["" if name.startswith("__index_level_") else name for name in schema.names]
    # Lists and structs are of no use here, and Arrow fails on some that DuckDB writes.
    flat = [*{field.name: None for field in schema if not pa.types.is_nested(field.type)}]
    index = (schema.pandas_metadata or {}).get("index_columns", [])

    def body(skipped: int, width: int) -> Iterator[RowBlock]:
        size = max(1, CELLS_AT_A_TIME // width)
        for batch in parquet.iter_batches(size, columns=flat, use_threads=False):
            columns: list[Column] = [
                _Typed(x, _cells(batch, schema, j)) for j, x in enumerate(schema)
            ]
            yield RowBlock(skipped + 1 + np.arange(len(batch)), columns)
            skipped += len(batch)

    saved_index = [j for j, name in enumerate(schema.names) if name in index]
    return Source([], body, [], names=names, saved_index=saved_index)


def _cells(batch: pa.RecordBatch, schema: pa.Schema, j: int) -> pa.Array:
    """The file's column ``j``, whose name may not be its alone; or a stand-in, if unread."""
    name = schema.field(j).name
    if not (found := batch.schema.get_all_field_indices(name)):
        return pa.repeat(True, len(batch))
    return batch.column(found[schema.get_all_field_indices(name).index(j)])


class _Typed(Column):
    """Cells of one Arrow type."""

    def __init__(self, field: pa.Field, cells: pa.Array) -> None:
        self._field = field
        self._cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells

    def __len__(self) -> int:
        return len(self._cells)

    @cached_property
    def text(self) -> pa.Array:
        return self._written() if self.stored is None else pa.repeat("", len(self))

    @cached_property
    def stored(self) -> Array | None:  # type: ignore[override]
        kind = self._cells.type
        if self._extension:
            return None
        if pa.types.is_integer(kind) or pa.types.is_float64(kind):
            return self._cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            # Through its digits, a float32 0.1 is 0.1 and not 0.10000000149.
            return as_floats(pc.replace_substring_regex(self._written(), "^$", "nan"))
        return None

    @override
    def filled(self) -> Array:
        with suppress(InputError):
            return super().filled()
        return as_mask(self._cells.is_valid())

    @override
    def has_words(self) -> bool:
        return "string" in str(self._cells.type) and not pa.types.is_nested(self._field.type)

    @override
    def shown(self, index: int) -> str:
        with suppress(InputError):
            return Column.shown(_Typed(self._field, self._cells.slice(index, 1)), 0)
        return str(self._field.type)

    @override
    def distinct(self) -> tuple[list[str], Array]:
        if pa.types.is_floating(self._cells.type):
            return super().distinct()
        return Column(self._written()).distinct()  # a float holds only 15 digits of a label

    @override
    def take(self, keep: Array) -> Column:
        return _Typed(self._field, self._cells.filter(keep))

    @property
    def _extension(self) -> bytes:
        """pandas stores a period as an integer, and marks it so whether or not pandas is loaded."""
        marked = (self._field.metadata or {}).get(b"ARROW:extension:name", b"")
        return getattr(self._cells.type, "extension_name", "").encode() or marked

    def _written(self) -> pa.Array:
        cause = self._extension.decode() or self._field.type
        if self._extension in _PLAIN_EXTENSIONS and not pa.types.is_nested(self._field.type):
            try:
                return _as_text(self._cells).fill_null("")
            except (OverflowError, ValueError, pa.ArrowException) as error:
                cause = f"{cause} ({error})"
        raise InputError(
            f"column {self._field.name!r} has cells of the type {cause}, which cannot be read as "
            "numbers or labels; convert it, or leave it out."
        )


def _as_text(cells: pa.Array) -> pa.Array:
    """As pandas writes them. Arrow's own cast would print a duration as a bare number."""
    kind, types = cells.type, pa.types
    if types.is_float16(kind):
        return pa.array(cells.to_numpy(zero_copy_only=False).astype(str))
    if types.is_time64(kind) and kind.unit == "ns":  # Python's times stop at microseconds
        return cells.cast(pa.string())
    if types.is_temporal(kind) or types.is_boolean(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.array([None if x is None else str(x) for x in cells.to_pylist()], pa.string())
    text = cells.cast(pa.string())
    if "binary" in str(kind) and pc.any(pc.match_substring(text, "\0")).as_py():
        raise ValueError("they are not text")  # such as DuckDB's intervals
    return text
