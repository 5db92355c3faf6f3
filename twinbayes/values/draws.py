"""Draws, as an ArviZ DataTree or as plain arrays."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from twinbayes._errors import InputError
from twinbayes.values.arrays import Array, Point

type Dims = Mapping[str, Sequence[str | None]]


def as_tree(draws: Any) -> xr.DataTree:
    """A new tree with a ``posterior`` group whose first two axes are chain and draw."""
    if isinstance(draws, str | PathLike):
        draws = _read_netcdf(Path(draws))
    if isinstance(draws, xr.DataTree) and "posterior" in draws.children:
        tree = draws.copy()
    elif isinstance(draws, xr.DataTree | xr.Dataset):
        dataset = draws.to_dataset() if isinstance(draws, xr.DataTree) else draws
        tree = xr.DataTree.from_dict({"posterior": dataset})
    elif isinstance(draws, Mapping):
        return xr.DataTree.from_dict({"posterior": as_dataset(draws)})
    else:
        raise InputError(
            f"draws is a {type(draws).__name__}; give a DataTree with a posterior group, "
            "the path of its netCDF file, or a dict such as {'theta': array[chain, draw, ...]}."
        )
    posterior = tree["posterior"].to_dataset()
    if not {"chain", "draw"} <= set(posterior.dims):
        raise InputError("The draws have no posterior with dimensions 'chain' and 'draw'.")
    for name, x in list(posterior.data_vars.items()):
        if len(set(x.dims)) < x.ndim:
            posterior[name] = (distinct(x.dims), x.values)
    tree["posterior"] = posterior.transpose("chain", "draw", ...)
    return tree


def distinct(dims: Sequence[Any]) -> list[Any]:
    """xarray needs a name for each axis, so ("k", "k") becomes ("k", "k_2")."""
    repeats = [list(dims[:axis]).count(dim) for axis, dim in enumerate(dims)]
    return [f"{dim}_{n + 1}" if dim and n else dim for dim, n in zip(dims, repeats, strict=True)]


def arrays(tree: xr.DataTree, group: str = "posterior") -> dict[str, Array]:
    """A group's variables as plain arrays; empty if the tree has no such group."""
    if group not in tree.children:
        return {}
    return {str(name): x.values for name, x in tree.children[group].data_vars.items()}


def as_dataset(draws: Point, dims: Dims | None = None) -> xr.Dataset:
    """Arrays of shape (chain, draw, ...), with dimensions named as ArviZ names them."""
    arrays = {name: np.asarray(values) for name, values in draws.items()}
    leading = next((values.shape[:2] for values in arrays.values()), (0, 0))
    variables = {}
    for name, values in arrays.items():
        if "/" in name:
            raise InputError(f"The draws have the name {name!r}; ArviZ allows no '/' in one.")
        if values.ndim < 2 or values.shape[:2] != leading:
            raise InputError(
                f"The draws of {name} have shape {values.shape}; give every variable as "
                "array[chain, draw, ...], with the same chains and draws. One chain is x[None]."
            )
        given = (dims or {}).get(name) or [None] * (values.ndim - 2)
        own = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given)]
        variables[name] = (["chain", "draw", *own], values)
    return xr.Dataset(variables, {"chain": np.arange(leading[0]), "draw": np.arange(leading[1])})


def label_elements(tree: xr.DataTree, labels: Mapping[str, Sequence[str]]) -> None:
    """Make a variable's labels the coordinates of those dimensions that the model did not name."""
    posterior = tree["posterior"].to_dataset()
    coords = {
        dim: list(names)
        for name, names in labels.items()
        for dim in (f"{name}_dim_0", f"{name}_dim_1")
        if posterior.sizes.get(dim) == len(names)
    }
    if coords:
        tree["posterior"] = posterior.assign_coords(coords)


def conform(tree: xr.DataTree, dims: Dims, coords: Mapping[str, Any]) -> xr.DataTree:
    """The tree, with its posterior's axes and labels in the order that a model declares them.

    Axes with no names of their own, as in a dict of arrays, are given the model's.
    """
    posterior = tree["posterior"].to_dataset()
    labels = {dim: _plain(names) for dim, names in coords.items() if names is not None}
    for name in set(dims).intersection(posterior.data_vars):
        posterior[name] = _with_axes(posterior[name], dims[name], labels)
    used = {dim for variable in posterior.data_vars.values() for dim in variable.dims}
    posterior = posterior.drop_dims(set(posterior.dims) - used - {"chain", "draw"})
    for dim in used.intersection(labels):
        wanted = labels[str(dim)]
        if dim not in posterior.indexes and posterior.sizes[dim] == len(wanted):
            posterior = posterior.assign_coords({dim: wanted})
        elif dim in posterior.indexes:
            places = {str(label): i for i, label in enumerate(posterior.indexes[dim])}
            order = [places.get(str(label), -1) for label in wanted]
            if sorted(order) == list(range(posterior.sizes[dim])) != order:
                posterior = posterior.isel({dim: order})
    conformed = tree.copy()
    conformed["posterior"] = posterior
    return conformed


def _with_axes(
    values: xr.DataArray, dims: Sequence[str | None], labels: Mapping[str, list[Any]]
) -> "xr.Variable[Any, Any]":
    have = values.dims[2:]
    if len(set(dims)) == len(dims) == len(have):
        if set(have) == set(dims):
            return values.variable.transpose("chain", "draw", *dims)
        unnamed = all(str(dim).startswith(f"{values.name}_dim_") for dim in have)
        if unnamed and values.shape[2:] == tuple(len(labels.get(str(dim), ())) for dim in dims):
            return xr.Variable(("chain", "draw", *dims), values.values)
    return values.variable


def _plain(labels: Sequence[Any]) -> list[Any]:
    """The levels of a MultiIndex come as tuples, which xarray would take for a second axis."""
    return [str(label) if isinstance(label, tuple) else label for label in labels]


def _read_netcdf(path: Path) -> xr.DataTree:
    if not path.is_file():
        raise InputError(f"There is no file {path}; give one that idata.to_netcdf wrote.")
    try:
        return xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not read {path} as netCDF ({error}); give a file that idata.to_netcdf wrote."
        ) from None
