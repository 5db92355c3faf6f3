"""Whatever names and labels the draws have, they are saved, and come back as they were."""

import datetime
from decimal import Decimal
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from twinbayes._records import netcdf

DAYS = pd.date_range("2024-03-30", periods=3)
LABELS = {
    "time zone": DAYS.tz_localize("Europe/Paris"),
    "plain times": DAYS,
    "distant times": pd.DatetimeIndex(np.array(["1066", "2024", "2500"], dtype="datetime64[s]")),
    "durations": DAYS - DAYS[0],
    "periods": DAYS.to_period("D"),
    "dates": pd.Index([datetime.date(2024, 1, day) for day in (1, 2, 3)]),
    "Int64": pd.Index([2**62 + 1, 2, 3], dtype="Int64"),
    "Int64 with a gap": pd.Index([1, None, 3], dtype="Int64"),
    "Float64": pd.Index([0.5, None, 3], dtype="Float64"),
    "boolean": pd.Index([True, False, None], dtype="boolean"),
    "Arrow": pd.Index([1, 2, 3], dtype="int64[pyarrow]"),
    "string": pd.Index(["a", "b", None], dtype="string"),
    "categories": pd.CategoricalIndex(["b", "a", "c"], categories=list("cba"), ordered=True),
    "intervals": pd.interval_range(0, 3),
    "decimals": pd.Index([Decimal("0.10"), Decimal("0.20"), Decimal("1.50")]),
    "mixed": pd.Index([1, "1", None], dtype=object),
    "tuples": pd.Index([("a", 1), ("a", 2), ("b", 1)], tupleize_cols=False),
    "huge": pd.Index([2**70, 2, 3]),
    "control characters": pd.Index(["a\nb", "c\x00d", "\udc80"], dtype=object),
    "bytes": np.array([b"a", b"\xff", b"c"]),
    "complex": np.array([1j, 2j, 3]),
}


def draws(dim="k", name="x", coords=None):
    values = np.random.default_rng(1).normal(size=(2, 4, 3))
    return xr.Dataset({name: (["chain", "draw", dim], values)}, coords)


def saved(dataset, tmp_path):
    path = tmp_path / "draws.nc"
    path.write_bytes(netcdf.encode(xr.DataTree.from_dict({"posterior": dataset})))
    assert len(az.from_netcdf(path).posterior.data_vars) == len(dataset.data_vars)
    return netcdf.decode(path.read_bytes())["posterior"].to_dataset()


@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back(kind, tmp_path):
    given = draws(coords={"k": LABELS[kind]})
    back = saved(given, tmp_path)
    assert np.array_equal(back["x"], given["x"])
    assert back.indexes["k"].equals(given.indexes["k"])
    assert back.indexes["k"].dtype == given.indexes["k"].dtype


def test_a_multiindex_comes_back(tmp_path):
    levels = [["a", "a", "b"], LABELS["time zone"]]
    index = pd.MultiIndex.from_arrays(levels, names=["site", "day"])
    given = draws(coords=xr.Coordinates.from_pandas_multiindex(index, "k"))
    assert list(saved(given, tmp_path).indexes["k"]) == list(index)


@pytest.mark.parametrize(
    ("dim", "name"),
    [("km/h", "x"), ("", "x"), (".", ".."), (7, "x"), ("a\x00b", "c\nd"), ("x", "x"), ("k", "")],
)
def test_names_come_back(dim, name, tmp_path):
    given = draws(dim, name)
    xr.testing.assert_identical(saved(given, tmp_path), given)


def test_a_name_that_is_changed_does_not_take_anothers(tmp_path):
    given = draws("km/h").assign(draws("km∕h", "y"))
    xr.testing.assert_identical(saved(given, tmp_path), given)


def test_attributes_cannot_change_the_values(tmp_path):
    given = draws()
    given["x"].attrs = {"scale_factor": 10, "units": "days since 2000-01-01", "CLASS": 1, 2: None}
    given.attrs = {"nested": {"a": [1]}, "ragged": [[1], [2, 3]], "flag": True, "big": 2**70}
    back = saved(given, tmp_path)
    assert np.array_equal(back["x"], given["x"])
    assert back["x"].attrs["attribute scale_factor"] == 10
    assert back.attrs["ragged"] == "[[1], [2, 3]]"


def awkward():
    stacked = pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["site", "day"])
    return (
        draws("km/h", "x")
        .assign(draws("zone", "y", {"zone": LABELS["time zone"]}))
        .assign(draws("mixed", "z", {"mixed": LABELS["mixed"]}))
        .assign(draws("k", "w", xr.Coordinates.from_pandas_multiindex(stacked, "k")))
    )


def test_a_file_of_version_1_gives_back_its_names_and_labels():
    path = Path(__file__).parents[1] / "data" / "formats" / "draws-1.nc"
    xr.testing.assert_equal(netcdf.decode(path.read_bytes())["posterior"].to_dataset(), awkward())
