"""One small table, saved in each way that people save them, must read the same."""

import io
import sys
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from twinbayes import InputError, tables
from twinbayes.tables import Settings, regular, text

VALUES = np.array([[1234.5, -2.0], [0.25, 3.0], [1e6, 4000.0]])
CLEAN = "size,price,café\n1234.5,-2,Oui\n0.25,3,Non\n1000000,4000,Oui\n"
SEMICOLONS = "size;price;café\n1234,5;-2;Oui\n0,25;3;Non\n1000000;4000;Oui\n"
FORMS = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "declared delimiter": "sep=;\n" + SEMICOLONS,
    "points in thousands": "size;price;café\n1.234,5;-2;Oui\n0,25;3;Non\n1.000.000;4.000;Oui\n",
    "spaced thousands": "size;price;café\n1 234,5;−2;Oui\n0,25;3;Non\n1\xa0000\xa0000;4 000;Oui\n",
    "accountant": 'size,price,café\n"1,234.5",($2),Oui\n.25,$3,Non\n"10,00,000","$4,000",Oui\n',
    "quoted decimal commas": 'size,price,café\n"1234,5",2-,Oui\n"0,25",3,Non\n1e6,"4,0E+3",Oui\n',
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "combining accent": CLEAN.replace("é", "e\u0301"),
    "title": "Houses, by size\n\n" + CLEAN,
    "padded title": "Houses;;\nExported;2024-05-01;\n;;\n" + SEMICOLONS,
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "empty rows": "\n" + CLEAN.replace("Non\n", "Non\n\n,,\n  \n") + "\n\n",
    "spaces": ' size , price ,café \n 1234.5, "-2" , Oui\n0.25 ,\t3,Non \n1000000,4000, Oui\n',
    "letter case": CLEAN.replace("size,price,café", "SIZE,Price,CAFÉ").replace("Oui", "OUI", 1),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("Non\n", "Non\nsize,price,café\n"),
    "note over two lines": 'note,size,price,café\n"a\nb",1234.5,-2,Oui\n,.25,3,Non\n,1e6,4e3,Oui',
}  # fmt: skip


def read(path, names=("size", "price"), **settings):
    with tables.open_table(path, Settings(**settings)) as table:
        blocks = list(tables.numbers(table, [table.find(name) for name in names]))
    return np.concatenate([block.values for block in blocks]), table.notes


def assert_clean(path, **settings):
    np.testing.assert_array_equal(read(path, **settings)[0], VALUES)
    with tables.open_table(path, Settings(**settings)) as table:
        tally = tables.tally(table, table.find("café"))
    assert {label.lower(): count for label, count in tally.items()} == {"non": 1, "oui": 2}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return save


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("block", [text.CHARACTERS_AT_A_TIME, 1])
def test_text(saved, monkeypatch, form, block):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", block)
    assert_clean(saved(FORMS[form]))


def test_workbook_with_a_title_an_offset_and_numbers_as_text(workbook):
    rows = [
        ["size", "price", "café"],
        ["1234,5", -2, "Oui"],
        [],
        [0.25, 3, "Non"],
        [1e6, 4000, "oui"],
    ]
    assert_clean(workbook(Data=[["Houses"], [], *([None, *row] for row in rows)], Empty=[]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("label", ["café", "Ångström", "µg", "5 €", "it’s", "ß", "½ Ñ"])
def test_one_accent_in_a_short_file(saved, encoding, label):
    for content in (f"name\n{label}\n", f"n;name\r\n1;{label}", f"name\n{label}\n\x1a"):
        with tables.open_table(saved(content.encode(encoding)), Settings()) as table:
            assert tables.tally(table, table.find("name")) == {label: 1}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_the_first_accent_may_lie_far_down(saved, encoding):
    path = saved(("name\n" + "plain\n" * 100_000 + "café\n").encode(encoding))
    with tables.open_table(path, Settings()) as table:
        assert tables.tally(table, 0) == {"café": 1, "plain": 100_000}


def test_a_header_longer_than_a_cell_may_be(saved):
    names = [f"the column number {j}" for j in range(7000)]
    path = saved(",".join(names) + "\n" + ",".join(map(str, range(7000))))
    assert read(path, names[-1:])[0] == 6999


def test_a_line_break_in_quotes_at_the_end_of_one_of_arrows_chunks(saved, monkeypatch):
    monkeypatch.setattr(regular, "_SMALLEST_CHUNK", 16)
    for pad in range(16):
        path = saved(f'x,y\n1,a{"a" * pad}\n2,"b\n3,c"\n4,d\n')
        assert read(path, ["x"])[0].ravel().tolist() == [1, 2, 4]


def test_a_stored_number_is_never_in_doubt(workbook):
    assert read(workbook(Data=[["x"], [1.234]]), ["x"], decimal=",")[0] == 1.234


def test_a_row_of_formulas_without_values_is_not_an_empty_one(workbook):
    path = workbook(Data=[["x", "y"], [1, 2], [], ["", ""], ["=A2", "=B2"], [3, 4], ["=A6"]])
    with pytest.raises(
        InputError, match="row 5, column 'x' holds a formula with no computed value"
    ):
        read(path, ["x"])
    assert "Dropped 2 of 4 rows" in read(path, ["x"], drop_missing=True)[1][-1]


def test_sheets(workbook):
    path = workbook(Old=[["x"], [1]], New=[["x", "y"], [2, 3]])
    with pytest.raises(InputError, match=r"'Old', 'New'.*--sheet"):
        read(path, ["x"])
    assert read(path, ["x"], sheet="new")[0] == 2
    with tables.open_table(path, Settings(), wanted=["y"]) as table:
        assert "'New' was read" in table.notes[0]


@pytest.mark.parametrize("cell", [date(2024, 1, 2), True])
def test_dates_and_truth_values_are_not_numbers(workbook, tmp_path, cell):
    pd.DataFrame({"x": [cell]}).to_parquet(tmp_path / "table")
    for path in (workbook(Data=[["x"], [cell]]), tmp_path / "table"):
        with pytest.raises(InputError, match="'x' holds text or dates"):
            read(path, ["x"], drop_missing=True)


def test_parquet(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"café": "category"}).set_axis([7, 3, 5])
    frame.to_parquet(tmp_path / "table")
    assert_clean(tmp_path / "table")


@pytest.mark.parametrize("binary", [False, True])
def test_standard_input(monkeypatch, binary):
    content = pd.read_csv(io.StringIO(CLEAN)).to_parquet() if binary else SEMICOLONS.encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    np.testing.assert_array_equal(read(Path("-"))[0], VALUES)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("Heights\n\nx\n1.5\n2\n", [1.5, 2]),
        ("# Heights\nx\n1.5\n2\n", [1.5, 2]),
        ("x,y\n1.234,1\n", [1.234]),
        ("x\n12%\n7.5 %\n", [0.12, 0.075]),
        ("x\n0.1\n0.30000000000000004\n", [0.1, 0.30000000000000004]),
    ],
)
def test_numbers(saved, content, expected):
    assert read(saved(content), ["x"])[0].ravel().tolist() == expected


@pytest.mark.parametrize(
    ("content", "message", "settings", "expected"),
    [
        ("x;y\n1.234;1\n", "row 2, column 'x' holds '1.234'.*--decimal", {"decimal": ","}, [1234]),
        ("x\ty\n1,234\t1\n", "--decimal", {"decimal": ","}, [1.234]),
        ("x;y\n1.5;1\n2,5;1\n", "needs ','", {"decimal": ".", "drop_missing": True}, [1.5]),
        ("x,y\n1,1\n\n,2\n", "row 4, column 'x' is empty", {"drop_missing": True}, [1]),
        ("x,y\n1,1\n2,1\n1$2,2\n", "row 4, column 'x' holds", {"drop_missing": True}, [1, 2]),
        ("x,y\n1,1\ninf,2\n", "row 3.*not a finite", {"drop_missing": True}, [1]),
        ("x,y\n1,1\n2\n", "row 3 has only 1", {"drop_missing": True}, [1, 2]),
        ("y,x\na,1\nb,2\nTotal,3\n", "--last-row 3", {"last_row": 3}, [1, 2]),
        ("y,x\na,1\nb,2\nTotal 2024,3\n", "--last-row 3", {"last_row": 3}, [1, 2]),
        ("n,y,x\n1,a,1\n2,Sum of x,1\n", "--last-row 2", {"last_row": 2}, [1]),
        ("y,x\na,1\nTotal,1\nMean,1\n\nSource: us,\n", "--last-row 2", {"last_row": 2}, [1]),
        ("y,x\nTotal Recall,1\nUp,2\n", "--last-row 3 to use", {"last_row": 3}, [1, 2]),
        ("y x\n1 120\n2 135\n", "spaces may part", {"delimiter": "space"}, [120, 135]),
        ("y,x\n1,1\n\nSource: us,\n", "footnote", {"last_row": 3}, [1]),
        ("x,y\n1,1\nSource: us\n", "--last-row 2", {"last_row": 2}, [1]),
        ("x y\n 1  2\n", "--delimiter", {"delimiter": "space"}, [1]),
        ("a,b\nx,y\n1,2\n", "--header-row", {"header_row": 2}, [1]),
        ("x,Łódź ť\n1,2\n".encode("cp1250"), "--encoding", {"encoding": "cp1250"}, [1]),
    ],
)
def test_the_message_names_the_option_that_settles_it(saved, content, message, settings, expected):
    with pytest.raises(InputError, match=message):
        read(saved(content), ["x"])
    assert read(saved(content), ["x"], **settings)[0].ravel().tolist() == expected


@pytest.mark.parametrize("block", [text.CHARACTERS_AT_A_TIME, 1])
def test_a_total_above_a_footnote_is_never_used_in_silence(saved, monkeypatch, block):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", block)
    path = saved("y,x\na,1\nSummer,2\nTotal,3\nSource: us\n")
    with pytest.raises(InputError, match="row 4 holds 'Total'"):
        read(path, ["x"], drop_missing=True)
    assert "Row 4 holds 'Total'" in read(path, ["x"], last_row=4)[1][-1]
    assert read(path, ["x"], last_row=3)[1] == []


def test_another_column_settles_the_decimal_mark(saved):
    assert read(saved("x;y\n1.234;0,5\n"), ["x", "y"])[0].tolist() == [[1234, 0.5]]


def test_the_exact_spelling_settles_between_two_names(saved):
    assert read(saved("x,X \n1,2\n"), ["X"])[0] == 2


def test_a_file_without_a_header(saved):
    with pytest.raises(InputError, match="--header-row 0"):
        read(saved("1,2.5\n3,4\n"))
    assert read(saved("1,2.5\n3,4\n"), ["column 2"], header_row=0)[0].tolist() == [[2.5], [4]]
    with pytest.raises(InputError, match="--delimiter none"):
        read(saved("1,2\n3,4\n"), header_row=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,x\n1,2\n", "2 columns are called"),
        ("x,y\n1,1\n1,000,1\n2,2\n", "row 3 has 3 cells"),
        ('x,y\n1,"a\n2,b\n3,c\n', "row 2 opens a quote"),
        ('x,y\n1,"Best\n2,b\n3,"Worst\n', "row 2 opens a quote that runs on.* 2 line"),
        ('x,y\n1,a\n2,"\n3,"\n', "row 3 opens a quote that runs on"),
        ('x,y,z\n1,a,1\n2,",1\n3,",1\n', "row 3 opens a quote that runs on"),
        ("x,y\n$1,1\n€2,1\n", "mixes"),
        ("x,y\n1%,1\n2,1\n", "mixes"),
        ("x,y\n2024-01-02,1\n", "text or dates"),
        ("x\n1\nx\n2\n", "repeats the header"),
        ("x,y,\n" + "1,2,\n" * 300 + "1,2,3\n", "row 302 has a value in column 3"),
        ("x," * 20_001, "limit is 20,000"),
        (
            ",".join(f"x{j}" for j in range(30_000)) + "\n" + "0.25," * 29_999 + "1",
            "30,000 columns",
        ),
        (b"PK\x03\x04 broken", "damaged"),
        (b"PAR1\x15\x04 cut short", "could not be read"),
        (b"\xd0\xcf\x11\xe0", "old or encrypted"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(saved, content, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read(saved(content), ["x"])


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("accountant", "--decimal"),
        ("Windows-1252", "--encoding"),
        ("title", "Row 3 was taken as the header"),
        ("empty rows", "empty rows: 5"),
        ("note over two lines", "part of a cell: 1, the first in row 2"),
    ],
)
def test_what_was_assumed_is_said(saved, form, note):
    content = 'size,price\n1,"4,000"\n' if form == "accountant" else FORMS[form]
    assert note in " ".join(read(saved(content))[1])


def test_rows_keep_their_numbers_from_block_to_block(saved, monkeypatch):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", 50)
    content = "Title\n\nx,y\n" + "1,2\n" * 40 + "\n" + "1,2,\n" * 40 + "?,2\n"
    with pytest.raises(InputError, match="row 85, column 'x'"):
        read(saved(content), ["x"])
    assert "Dropped 1 of 81 rows" in read(saved(content), ["x"], drop_missing=True)[1][-1]


@pytest.mark.parametrize("cell", ["", "NA", "nan", "inf", "1e999", "0x10", "1.5d", "1_0.5"])
def test_a_bad_cell_among_decimals_is_named(saved, monkeypatch, cell):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", 50)
    content = "x,y\n" + "1.5,2.5\n" * 40 + f"1.5,{cell}\n" + "1.5,2.5\n" * 80
    with pytest.raises(InputError, match=f"row 42, column 'y' .*{cell}"):
        read(saved(content), ["x", "y"])
    assert len(read(saved(content), ["x", "y"], drop_missing=True)[0]) == 120


def test_pieces_read_ahead_are_kept_in_order_when_a_row_is_irregular(saved, monkeypatch):
    monkeypatch.setattr(text, "CHARACTERS_AT_A_TIME", 50)
    lines = [f"{i}.5,é{',' * (i == 30)}\n" for i in range(200)]
    values, _ = read(saved("x,y\n" + "".join(lines)), ["x"])
    assert values.ravel().tolist() == [i + 0.5 for i in range(200)]


def test_a_repeated_header_of_numbers_is_not_data(saved):
    content = "0.5,0.9\n1.5,2.5\n0.5,0.9\n3.5,4.5\n"
    values, notes = read(saved(content), ["0.5", "0.9"], header_row=1)
    assert values.tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert "repeats of the header: 1" in notes[0]


def test_labels_that_are_nearly_alike_get_a_note(saved):
    with tables.open_table(
        saved("x\nOslo\nOslo.\nA+\nA-\nA-\0\n" + "B\n" * 99), Settings()
    ) as table:
        assert tables.tally(table, 0) == {"A+": 1, "A-": 2, "B": 99, "Oslo": 1, "Oslo.": 1}
    assert table.notes == ["In column 'x', 'Oslo' and 'Oslo.' were counted as different labels."]


def test_labels(saved):
    path = saved("x,n\nDon't,1\ndon’t ,2\n10,1\n9.0,0\n9,4\nNA,1\nNone,1\n")
    with tables.open_table(path, Settings()) as table:
        tally = tables.tally(table, 0, counts=1, known=["na"])
        assert list(tally.items()) == [("9", 4), ("10", 1), ("don’t", 3), ("NA", 1), ("None", 1)]
        with pytest.raises(InputError, match=r"row 7.*missing"):
            tables.tally(table, 0)


@pytest.mark.parametrize("at", [0, 7, 12])
@pytest.mark.parametrize(
    "label", ["Total", " SUBTOTAL:", "Sub total", "North Total", "Total (men)", "Gesamt", "All"]
)
def test_a_total_is_noticed_anywhere_and_in_any_format(saved, workbook, tmp_path, label, at):
    rows = [[f"kind {count}", count] for count in range(1, 15)]
    rows.insert(at, [label, 105])
    frame = pd.DataFrame(rows, columns=["kind", "x"])
    frame.to_parquet(tmp_path / "table")
    for path, row in [
        (saved(frame.to_csv(index=False)), at + 2),
        (workbook(Data=[["kind", "x"], *rows]), at + 2),
        (tmp_path / "table", at + 1),
    ]:
        with pytest.raises(InputError, match=f"row {row} holds .*--totals drop"):
            read(path, ["x"])
        assert read(path, ["x"], totals="drop")[0].sum() == 105
        assert read(path, ["x"], totals="keep")[0].sum() == 210


def test_ending_the_table_above_its_total_does_not_let_a_subtotal_in(saved):
    path = saved("y,x\na,1\nSubtotal,1\n" + "b,1\n" * 9 + "Total,10\n")
    with pytest.raises(InputError, match="row 3 holds 'Subtotal'"):
        read(path, ["x"], last_row=12)


@pytest.mark.parametrize("cell", ["Summer", "Totally agree", "All", "Total waste of my time"])
def test_what_only_resembles_a_total_is_data(saved, cell):
    values, notes = read(saved(f"y,x\n{cell},1\n" + "b,1\n" * 9), ["x"])
    assert (values.sum(), notes) == (10, [])


def test_ascii_gets_no_note_on_its_encoding(saved):
    rng = np.random.default_rng(0)
    for size in range(1, 40):
        content = "count\n" + "".join(f"{x}\n" for x in rng.poisson(4, size))
        assert read(saved(content), ["count"])[1] == []


@pytest.mark.parametrize("byte", [2**16, 2**17, 200_000, 2**18])
@pytest.mark.parametrize("label", ["é", "€"])
def test_an_accent_may_straddle_any_byte(saved, monkeypatch, byte, label):
    monkeypatch.setattr(text, "_MOST_EXAMINED", 2**18)
    content = "nm\n" + "a\n" * (byte // 2 - 2) + f"{label}\n"
    with tables.open_table(saved(content), Settings()) as table:
        assert tables.tally(table, 0)[label] == 1
    assert table.notes == []


def test_a_workbooks_escaped_characters_are_what_they_stand_for(workbook):
    path = workbook(Data=[["answer_x000D_"], ["yes"], ["yes_x000D_\n"], ["yes_x0009_"]])
    with tables.open_table(path, Settings()) as table:
        assert tables.tally(table, table.find("answer")) == {"yes": 3}


@pytest.mark.parametrize("name", ["PAR1", "PAR1_level", "%PDF"])
def test_a_header_may_begin_like_another_format(saved, name):
    content = f"{name},PAR2,last\n1,2,PAR1\n3,4,PAR1"
    assert read(saved(content), [name, "PAR2"])[0].tolist() == [[1, 2], [3, 4]]
