import pandas as pd
import pytest

import twinbayes as tb
from twinbayes.experiments._data.ratings import read_ratings

CLEAN = "examples,target,yes,n,mean\n16,4,6,8,0.75\n16,5,1,8,0.125\n16 8 2,32,9,10,0.9\n"
EXPECTED = {
    "examples": [(16,), (16,), (16, 8, 2)],
    "target": [4, 5, 32],
    "mean": [0.75, 0.125, 0.9],
}
SAVED = {
    "clean": CLEAN.encode(),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a title, capitals and empty rows": f"Ratings\n\n{CLEAN.upper()}\n\n".encode(),
    "sets in braces": CLEAN.replace("16 8 2", '"{16, 8, 2}"').encode(),
    "only the mean": b"target,examples,mean\n4,16,0.75\n5,16.0,0.125\n32,16 8 2,0.9\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form, tmp_path):
    (path := tmp_path / "ratings.csv").write_bytes(SAVED[form])
    assert read_ratings(path).to_dict("list") == EXPECTED


def test_a_workbook(tmp_path):
    frame = pd.DataFrame(EXPECTED).assign(examples=[16, 16, "16 8 2"])
    frame.to_excel(path := tmp_path / "ratings.xlsx", index=False)
    assert read_ratings(path).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("16 8 2", "16 eight"), "row 4, column 'examples' holds '16 eight'"),
        (CLEAN.replace("16 8 2", "16 800"), "row 4, column 'examples'"),
        (CLEAN.replace("16,5,", ",5,"), "row 3, column 'examples' holds ''"),
        (CLEAN.replace(",32,", ",101,"), "row 4, column 'target' holds 101"),
        (CLEAN.replace(",9,10,", ",11,10,"), "row 4, column 'n' holds 10"),
        (CLEAN.replace(",9,10,", ",,10,"), "row 4, column 'yes' is empty.* change the file"),
        (CLEAN.replace("target", "number"), "no column is called 'target'"),
        ("examples,target,mean\n16,4,75\n", "give a share from 0 to 1"),
        ("examples,target,yes\n16,4,7\n", "add 'yes' and 'n', or 'mean'"),
        ("examples,target,mean\n16,16,1\n", "every target is one of its examples"),
        ("examples,target,mean\n", "ratings.csv"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_mend(text, message, tmp_path):
    (path := tmp_path / "ratings.csv").write_text(text)
    with pytest.raises(tb.InputError, match=message):
        read_ratings(path)
