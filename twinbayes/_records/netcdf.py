"""A tree of draws as a netCDF file that ArviZ opens, and back again.

xarray writes the file. It refuses some names, such as ``km/h``, most of pandas' kinds of index, and
attributes that are neither text nor numbers. Each is given to it in a readable form, and an
attribute of the group records the original names and labels.
"""

import ast
import base64
import io
import json
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from twinbayes._records.escaping import printable

FORMAT_VERSION = 1
VERSION, _ORIGINALS = "twinbayes_format_version", "twinbayes_originals"

_NOT_IN_TEXT = re.compile("[\x00\ud800-\udfff]")
_NOT_IN_NAMES = re.compile("[/\x00-\x1f\ud800-\udfff]|^\\.{0,2}$")
# HDF5 keeps these attributes for itself, or xarray would read them as orders to change the values.
_RESERVED = re.compile(
    "_.*|CLASS|NAME|(DIMENSION|REFERENCE)_LIST|DIMENSION_LABELS|"
    "add_offset|calendar|coordinates|dtype|missing_value|scale_factor|units|"
)


def encode(draws: xr.DataTree) -> bytes:
    """The file's contents."""
    tree = draws.map_over_datasets(_storable)
    tree.attrs[VERSION] = FORMAT_VERSION
    return bytes(tree.to_netcdf(engine="h5netcdf"))


def decode(content: bytes) -> xr.DataTree:
    """The tree as it was given to ``encode``, with the file's version in its attributes."""
    return xr.load_datatree(io.BytesIO(content), engine="h5netcdf").map_over_datasets(_restored)


def _storable(given: xr.Dataset) -> xr.Dataset:
    stacked = {
        dim: list(index.names)
        for dim, index in given.indexes.items()
        if isinstance(index, pd.MultiIndex) and dim in given.dims
    }
    dataset = given.reset_index(list(stacked))
    names, dims = _legal_names(dataset)
    variables, labels = {}, {}
    for name, variable in dataset.variables.items():
        values, cells = variable.values, variable.values.ravel()
        if name in given.indexes:
            index = given.indexes[name]
            cells = index.get_level_values(name) if isinstance(index, pd.MultiIndex) else index
        if not _is_native(cells):
            labels[names[name]] = name in dataset.coords and _packed(cells)
            if not _is_native(values.ravel()):
                values = np.reshape([printable(x) for x in cells], variable.shape)
        variables[names[name]] = ([dims[x] for x in variable.dims], values, _plain(variable.attrs))
    originals = {
        "variables": {new: repr(old) for old, new in names.items() if new != old},
        "dims": {new: repr(old) for old, new in dims.items() if new != old},
        "labels": {name: packed for name, packed in labels.items() if packed},
        "stacked": {dims[dim]: [names[x] for x in levels] for dim, levels in stacked.items()},
    }
    record = {_ORIGINALS: json.dumps(originals)} if any(originals.values()) else {}
    coords = {names[name]: variables.pop(names[name]) for name in dataset.coords}
    return xr.Dataset(variables, coords, _plain(dataset.attrs) | record)


def _restored(stored: xr.Dataset) -> xr.Dataset:
    if _ORIGINALS not in stored.attrs:
        return stored
    dataset = stored.copy()
    originals = json.loads(dataset.attrs.pop(_ORIGINALS))
    labels = {name: _unpacked(packed) for name, packed in originals["labels"].items()}
    for name, cells in labels.items():
        old = dataset[name]
        values = cells if old.ndim == 1 else np.reshape(np.asarray(cells), old.shape)
        dataset.coords[name] = (old.dims, values, old.attrs)
    for dim, levels in originals["stacked"].items():
        index = pd.MultiIndex.from_arrays(
            [labels.get(x, dataset[x].values) for x in levels], names=levels
        )
        dataset = dataset.drop_vars(levels).assign_coords(
            xr.Coordinates.from_pandas_multiindex(index, dim)
        )
    dims, names = (
        {new: ast.literal_eval(old) for new, old in originals[kind].items()}
        for kind in ("dims", "variables")
    )
    return dataset.rename_dims(dims).rename_vars(names)


def _legal_names(dataset: xr.Dataset) -> tuple[dict[Hashable, str], dict[Hashable, str]]:
    """The names in the file of the variables, and of the dimensions."""
    taken: set[Hashable] = {*dataset.variables, *dataset.dims}

    def fresh(name: Hashable) -> str:
        new = printable(name).replace("/", "∕").rstrip(".") or "_"  # a division slash
        while new in taken:
            new += "_"
        taken.add(new)
        return new

    def legal(name: Hashable) -> str:
        return name if isinstance(name, str) and not _NOT_IN_NAMES.search(name) else fresh(name)

    dims = {dim: legal(dim) for dim in dataset.dims}
    names = {
        # Only a dimension's own labels may share its name.
        name: dims[name] if x.dims == (name,) else fresh(name) if name in dims else legal(name)
        for name, x in dataset.variables.items()
    }
    return names, dims


def _is_native(cells: Any) -> bool:
    """Whether xarray writes the values of an array or an index, and reads them back as they are."""
    if cells.dtype.kind in "OU" and not isinstance(cells.dtype, pd.CategoricalDtype):
        return all(isinstance(x, str) and not _NOT_IN_TEXT.search(x) for x in cells)
    return isinstance(cells.dtype, np.dtype) and (
        cells.dtype.kind in "biuf" or cells.dtype in ("M8[ns]", "m8[ns]")
    )


def _packed(cells: Any) -> dict[str, str] | None:
    """As a Python literal, or else in Arrow's format. None for objects that only text can show."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "OSUc":
        with (
            suppress(ValueError, SyntaxError),
            np.printoptions(legacy="1.25"),
        ):  # 1, not np.int64(1)
            ast.literal_eval(text := repr(list(cells)))
            return {"literal": text, "dtype": "complex" if cells.dtype.kind == "c" else "object"}
    with suppress(pa.ArrowException, ValueError):
        content = pa.ipc.serialize_pandas(pd.DataFrame({"labels": cells})).to_pybytes()
        return {"arrow": base64.b64encode(content).decode()}
    return None


def _unpacked(packed: dict[str, str]) -> pd.Index:
    if "literal" in packed:
        cells = ast.literal_eval(packed["literal"])
        return pd.Index(cells, dtype=packed["dtype"], tupleize_cols=False)
    frame = pa.ipc.deserialize_pandas(base64.b64decode(packed["arrow"]))
    return pd.Index(frame["labels"]).rename(None)


def _plain(attributes: dict[Any, Any]) -> dict[str, Any]:
    """Numbers as they are, and anything else as text."""

    def stored(value: Any) -> Any:
        with suppress(ValueError):  # a ragged list
            if np.asarray(value).dtype.kind in "iuf" and np.ndim(value) < 2:
                return value
        return printable(value)

    plain = {printable(key): stored(value) for key, value in attributes.items()}
    return {f"attribute {key}" if _RESERVED.fullmatch(key) else key: x for key, x in plain.items()}
