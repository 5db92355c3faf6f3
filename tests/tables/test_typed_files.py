"""Parquet files and workbooks give what their CSV would, or a message that names the column."""

import datetime as dt
import io
import uuid
import zipfile
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from twinbayes import InputError, tables
from twinbayes.tables import Settings

LONG = [1234567890123456781, 1234567890123456782, 1234567890123456782]
DAYS = [dt.datetime(2024, 1, 2, 3), dt.datetime(2024, 1, 3, 4), dt.datetime(2024, 1, 3, 4)]
LABELS = {
    "int64": pa.array(LONG),
    "uint64": pa.array([2**64 - 1, 2**64 - 2, 2**64 - 2], pa.uint64()),
    "long decimal": pa.array(map(Decimal, LONG), pa.decimal128(38, 0)),
    "decimal": pa.array(map(Decimal, ["1.10", "2.25", "2.25"])),
    "dictionary": pa.array(LONG).dictionary_encode(),
    "boolean": pa.array([True, False, False]),
    "date": pa.array([x.date() for x in DAYS]),
    "time": pa.array([x.time() for x in DAYS]),
    "timestamp": pa.array(DAYS),
    "zoned timestamp": pa.array(DAYS, pa.timestamp("us", "Europe/Oslo")),
    "float32": pa.array([0.1, 0.7, 0.7], pa.float32()),
    "float16": pa.array(np.float16([0.1, 0.7, 0.7])),
    "large string": pa.array(["é", "b", "b"], pa.large_string()),
}
UNREADABLE = {
    "list": pa.array([[1], [2], [3]]),
    "struct": pa.array([{"a": 1}] * 3),
    "map": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
    "bytes that are no text": pa.array([b"\xff", b"\xfe", b"a"]),
    "year past 9999": pa.array([2**58, 0, 1], pa.timestamp("us")),
    "date past 9999": pa.array([2**31 - 1, 0, 1], pa.date32()),
    "period": pa.array(pd.period_range("2024-01", periods=3, freq="M").array),
    "interval": pa.array(pd.interval_range(0, 3).array),
}


def tally(path, name="x", **settings):
    with tables.open_table(path, Settings(**settings)) as table:
        return tables.tally(table, table.find(name))


def numbers(path, name="x", **settings):
    with tables.open_table(path, Settings(**settings)) as table:
        return [x for block in tables.numbers(table, [table.find(name)]) for x in block.values.flat]


@pytest.fixture
def parquet(tmp_path):
    def save(cells, **options):
        pq.write_table(pa.table({"x": cells, "n": [1, 2, 3]}), tmp_path / "table", **options)
        return tmp_path / "table"

    return save


@pytest.mark.parametrize("kind", LABELS)
def test_labels_are_those_of_the_csv(parquet, tmp_path, kind):
    LABELS[kind].to_pandas().rename("x").to_csv(tmp_path / "table.csv", index=False)
    found = tally(parquet(LABELS[kind]))
    assert found == tally(tmp_path / "table.csv")
    assert sorted(found.values()) == [1, 2]


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(3)])
def test_binary_labels_are_text(parquet, kind):
    assert tally(parquet(pa.array([b"red", b"tan", b"red"], kind))) == {"red": 2, "tan": 1}


@pytest.mark.parametrize("kind", [pa.float16(), pa.float32(), pa.float64(), pa.decimal128(30, 20)])
def test_numbers_are_those_that_would_be_printed(parquet, kind):
    path = parquet(pa.array(["0.1", None, "-2.3"]).cast(kind))
    assert numbers(path, drop_missing=True) == [0.1, -2.3]
    with pytest.raises(InputError, match="row 2, column 'x'"):
        numbers(path)


@pytest.mark.parametrize("kind", UNREADABLE)
def test_what_cannot_be_read_matters_only_if_it_is_used(parquet, kind):
    path = parquet(UNREADABLE[kind])
    assert numbers(path, "n") == [1, 2, 3]
    for use in (tally, numbers):
        with pytest.raises(InputError, match="column 'x' has cells of the type"):
            use(path, drop_missing=True)


def test_sparks_timestamps_do_not_wrap_around(parquet):
    path = parquet([dt.datetime(9999, 12, 31)] * 3, use_deprecated_int96_timestamps=True)
    assert tally(path) == {"9999-12-31 00:00:00": 3}


def test_every_type_of_duckdb(tmp_path):
    path, connection = tmp_path / "table", duckdb.connect(config={"threads": 1})
    key = uuid.UUID(int=5)
    extra = f"'{key}'::uuid AS key, interval 9 day AS gap"
    writable = "COLUMNS(lambda name: name NOT LIKE 'empty%')"  # Parquet has no empty struct
    query = f"SELECT {writable}, {extra} FROM test_all_types()"
    connection.sql(f"COPY ({query}) TO '{path}' (FORMAT parquet)")
    assert tally(path, "key") == {str(key): 3}
    assert tally(path, "bigint", drop_missing=True) == {str(-(2**63)): 1, str(2**63 - 1): 1}
    refused = {}
    for name in pq.read_schema(path).names:
        for use in (tally, numbers):
            try:
                use(path, name, drop_missing=True)
            except InputError as error:
                refused[name, use] = str(error)
    assert ("gap", tally) in refused
    assert [key for key, message in refused.items() if repr(key[0]) not in message] == []


@pytest.fixture
def formulas(tmp_path):
    def save(*values, spill=False):
        with xlsxwriter.Workbook(tmp_path / "table.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["a", "x", "y"])
            sheet.write_column(1, 0, [3, 0, 4])
            for row, value in enumerate(values, 1):
                sheet.write_formula(row, 1, f"=A{row + 1}*2", None, value)
            if spill:
                sheet.write_array_formula("B2:C4", "{=A2:A4*{2,3}}")
        return tmp_path / "table.xlsx"

    return save


@pytest.mark.parametrize("drop_missing", [False, True])
@pytest.mark.parametrize("use", [numbers, tally])
def test_formulas_that_were_never_computed(formulas, use, drop_missing):
    for values, spill, name in [([0] * 3, False, "x"), ([""] * 3, False, "x"), ([], True, "y")]:
        path = formulas(*values, spill=spill)
        with pytest.raises(InputError, match=f"column '{name}' holds a formula with no computed"):
            use(path, name, drop_missing=drop_missing)
        assert numbers(path, "a") == [3, 0, 4]


def test_formulas_that_were_given_their_values(formulas):
    assert numbers(formulas(6, 0, 8)) == [6, 0, 8]


def test_zeros_that_a_spreadsheet_program_computed(formulas):
    path = formulas(0, 0, 0)
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert numbers(path) == [0, 0, 0]
