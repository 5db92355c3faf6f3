"""``draws.nc``: any tree of draws as a netCDF file that ArviZ opens, and back again.

netCDF refuses some names, such as ``km/h``, and most of pandas' kinds of index. Each is written in
a readable form that it takes, and an attribute of the group records the original for ``read``.
"""

import ast
import base64
import json
import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray

from twinbayes._errors import InputError
from twinbayes._records.escaping import printable

FORMAT_VERSION = 1
_VERSION, _ORIGINALS = "twinbayes_format_version", "twinbayes_originals"

_NATIVE = tuple(map(np.dtype, ["float32", "float64", "datetime64[ns]", "timedelta64[ns]"]))
_NOT_IN_TEXT = re.compile("[\x00\ud800-\udfff]")
_NOT_IN_NAMES = re.compile("[/\x00-\x1f\ud800-\udfff]|^\\.{0,2}$")
# HDF5 keeps these attributes for itself, or xarray would read them as orders to change the values.
_RESERVED = re.compile(
    "_.*|CLASS|NAME|(DIMENSION|REFERENCE)_LIST|DIMENSION_LABELS|"
    "add_offset|calendar|coordinates|dtype|missing_value|scale_factor|units|"
)


def encode(draws: xr.DataTree) -> bytes:
    """The file's contents."""
    groups = {node.path: _storable(node.to_dataset(inherit=False)) for node in draws.subtree}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs[_VERSION] = FORMAT_VERSION
    return bytes(tree.to_netcdf(engine="h5netcdf"))


def read(path: Path) -> xr.DataTree:
    """The tree as it was given to ``encode``."""
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        if tree.attrs.get(_VERSION) == FORMAT_VERSION:
            groups = {node.path: _restored(node.to_dataset(inherit=False)) for node in tree.subtree}
            return xr.DataTree.from_dict(groups)
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{path} is missing or damaged; run the check again. "
            "`twinbayes report` shows what was found without the draws."
        ) from None
    if _VERSION not in tree.attrs:
        raise InputError(f"{path} was not written by twinbayes; put the report's own file back.")
    raise InputError(f"{path} is not in a format that this twinbayes reads; upgrade twinbayes.")


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    stacked = {
        dim: index
        for dim, index in dataset.indexes.items()
        if isinstance(index, pd.MultiIndex) and dim in dataset.dims
    }
    levels = {name: x.get_level_values(name) for x in stacked.values() for name in x.names}
    indexes = {**dataset.indexes, **levels}
    dataset = dataset.reset_index(list(stacked))
    names, dims = _legal_names(dataset)
    variables, labels = {}, {}
    for name, variable in dataset.variables.items():
        cells = indexes[name] if name in indexes else variable.values.ravel()
        if name in dataset.coords and not _is_native(cells):
            labels[names[name]] = _packed(cells)
        values, axes = _readable(cells).reshape(variable.shape), map(dims.get, variable.dims)
        variables[names[name]] = xr.Variable(list(axes), values, _attributes(variable.attrs))
    originals = {
        "variables": {new: repr(_literal(old)) for old, new in names.items() if new != old},
        "dims": {new: repr(_literal(old)) for old, new in dims.items() if new != old},
        "labels": {name: packed for name, packed in labels.items() if packed},
        "stacked": {dims[dim]: [names[name] for name in x.names] for dim, x in stacked.items()},
    }
    record = {_ORIGINALS: json.dumps(originals)} if any(originals.values()) else {}
    coords = {names[name]: variables.pop(names[name]) for name in dataset.coords}
    return xr.Dataset(variables, coords, _attributes(dataset.attrs) | record)


def _restored(dataset: xr.Dataset) -> xr.Dataset:
    if _ORIGINALS not in dataset.attrs:
        return dataset
    attributes = dict(dataset.attrs)
    originals = json.loads(attributes.pop(_ORIGINALS))

    def original(kind: str, name: Hashable) -> Any:
        return ast.literal_eval(originals[kind][name]) if name in originals[kind] else name

    labels = {name: _unpacked(packed) for name, packed in originals["labels"].items()}
    variables = {}
    for name, variable in dataset.variables.items():
        values = labels.get(name, variable.values)
        values = values if variable.ndim == 1 else np.asarray(values).reshape(variable.shape)
        axes = [original("dims", dim) for dim in variable.dims]
        variables[original("variables", name)] = (axes, values, variable.attrs)
    coords = {x: variables.pop(x) for x in (original("variables", c) for c in dataset.coords)}
    restored = xr.Dataset(variables, coords, attributes)
    for dim, levels in originals["stacked"].items():
        names = [original("variables", level) for level in levels]
        index = pd.MultiIndex.from_arrays([coords[name][1] for name in names], names=names)
        stacked = xr.Coordinates.from_pandas_multiindex(index, original("dims", dim))
        restored = restored.drop_vars(names).assign_coords(stacked)
    return restored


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
    """Whether netCDF holds the values of an array or an index, and gives them back as they are."""
    if cells.dtype.kind in "OU" and not isinstance(cells.dtype, pd.CategoricalDtype):
        return all(isinstance(x, str) and not _NOT_IN_TEXT.search(x) for x in cells)
    plain = isinstance(cells.dtype, np.dtype)
    return plain and (cells.dtype.kind in "biu" or cells.dtype in _NATIVE)


def _readable(cells: Any) -> NDArray[Any]:
    """Numbers and times without a zone as they are, and anything else as text."""
    values = np.asarray(cells)
    if _is_native(values):
        return values.astype(str) if values.dtype.kind == "O" else values
    if values.dtype.kind == "f":
        return values.astype(float)
    if values.dtype.kind in "Mm":
        with suppress(ValueError):  # beyond the years that nanoseconds can count
            return pd.Index(values).as_unit("ns").to_numpy()
    return np.array([printable(x) for x in values], dtype=str)


def _packed(cells: Any) -> dict[str, str] | None:
    """As a Python literal, or else in Arrow's format. None for objects that only text can show."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "OSUc":
        text = repr([_literal(x) for x in cells])
        with suppress(ValueError, SyntaxError):
            ast.literal_eval(text)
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


def _literal(value: Any) -> Any:
    """NumPy's scalars as Python's, whose ``repr`` reads back."""
    if isinstance(value, tuple):
        return tuple(map(_literal, value))
    return value.item() if isinstance(value, np.generic) else value


def _attributes(attributes: dict[Any, Any]) -> dict[str, Any]:
    """Numbers as they are, and anything else as text."""

    def stored(value: Any) -> Any:
        many = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
        numbers = value if many else [value]
        plain = all(isinstance(x, int | float | np.number) for x in numbers)
        return value if plain and np.asarray(value).dtype.kind in "iuf" else printable(value)

    keys = map(printable, attributes)
    return {
        f"attribute {key}" if _RESERVED.fullmatch(key) else key: stored(value)
        for key, value in zip(keys, attributes.values(), strict=True)
    }
