"""Draws, as an ArviZ DataTree or as plain arrays."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from twinbayes._errors import InputError
from twinbayes.values.arrays import Array, Point

type Dims = Mapping[str, Sequence[str | None]]

_ARVIZ_NAMES = {  # of the statistics that PyMC's steps call otherwise
    "model_logp": "lp",
    "mean_tree_accept": "acceptance_rate",
    "depth": "tree_depth",
    "tree_size": "n_steps",
}


def as_tree(draws: Any) -> xr.DataTree:
    """A new tree with a ``posterior`` group whose first two axes are chain and draw."""
    if isinstance(draws, str | PathLike):
        draws = _read(Path(draws))
    elif hasattr(draws, "to_inferencedata"):  # PyMC's ZarrTrace
        draws = draws.to_inferencedata(eager=True)
    if isinstance(draws, xr.DataTree) and "posterior" in draws.children:
        tree = draws.copy()
    elif isinstance(draws, xr.DataTree | xr.Dataset):
        dataset = draws.to_dataset() if isinstance(draws, xr.DataTree) else draws
        tree = xr.DataTree.from_dict({"posterior": _without_slashes(dataset)})
    elif isinstance(draws, Mapping):
        return xr.DataTree.from_dict({"posterior": as_dataset(draws)})
    else:
        raise InputError(
            f"draws is a {type(draws).__name__}; give a DataTree with a posterior group, "
            "the path of its netCDF file or Zarr store, or a dict such as "
            "{'theta': array[chain, draw, ...]}."
        )
    posterior = tree["posterior"].to_dataset()
    if not {"chain", "draw"} <= set(posterior.dims):
        raise InputError("The draws have no posterior with dimensions 'chain' and 'draw'.")
    for name, x in list(posterior.data_vars.items()):
        if len(set(x.dims)) < x.ndim:
            posterior[name] = (distinct(x.dims), x.values)
    tree["posterior"] = posterior.transpose("chain", "draw", ...)
    if "sample_stats" in tree.children:
        tree["sample_stats"] = _with_arviz_names(tree["sample_stats"].to_dataset())
    return tree


def axis_name(dim: Any) -> Any:
    """A DataTree reads "/" as a path, so in a name such as km/h the division sign stands for it."""
    return dim.replace("/", "\N{DIVISION SLASH}") if isinstance(dim, str) else dim


def distinct(dims: Sequence[Any]) -> list[Any]:
    """xarray needs a name for each axis, so ("k", "k") becomes ("k", "k_2")."""
    dims = list(map(axis_name, dims))
    repeats = [list(dims[:axis]).count(dim) for axis, dim in enumerate(dims)]
    return [f"{dim}_{n + 1}" if dim and n else dim for dim, n in zip(dims, repeats, strict=True)]


def arrays(tree: xr.DataTree, group: str = "posterior") -> dict[str, Array]:
    """A group's variables as plain arrays; empty if the tree has no such group."""
    if group not in tree.children:
        return {}
    return {str(name): x.values for name, x in tree.children[group].data_vars.items()}


def as_dataset(
    draws: Point, dims: Dims | None = None, coords: Mapping[str, Any] | None = None
) -> xr.Dataset:
    """Arrays of shape (chain, draw, ...), with dimensions named as ArviZ names them."""
    arrays = {name: np.asarray(values) for name, values in draws.items()}
    leading = next((values.shape[:2] for values in arrays.values()), (0, 0))
    for name, values in arrays.items():
        if "/" in name:
            raise InputError(f"The draws have the name {name!r}; ArviZ allows no '/' in one.")
        if values.ndim < 2 or values.shape[:2] != leading:
            raise InputError(
                f"The draws of {name} have shape {values.shape}; give every variable as "
                "array[chain, draw, ...], with the same chains and draws. One chain is x[None]."
            )
    dataset = labelled_arrays(arrays, dims or {}, coords or {}, ("chain", "draw"))
    return dataset.assign_coords(chain=np.arange(leading[0]), draw=np.arange(leading[1]))


def labelled_arrays(
    arrays: Point, dims: Dims, coords: Mapping[str, Any], leading: Sequence[str] = ()
) -> xr.Dataset:
    """With a model's names and labels for their axes, wherever the lengths agree with those."""
    variables, labels = {}, {}
    sizes = {axis_name(dim): len(x) for dim, x in coords.items() if x is not None}
    for name, values in arrays.items():
        shape, axes = values.shape[len(leading) :], []
        given = dims[name] if len(dims.get(name, ())) == len(shape) > 0 else [None] * len(shape)
        for axis, (dim, own, size) in enumerate(zip(given, distinct(given), shape, strict=True)):
            fits = dim is not None and sizes.setdefault(axis_name(dim), size) == size
            axes.append(own if fits else f"{name}_dim_{axis}")
            if fits and coords.get(str(dim)) is not None:
                labels[own] = plain_labels(coords[str(dim)])
        variables[name] = ([*leading, *axes], values)
    return xr.Dataset(variables, labels)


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
    labels = {
        axis_name(dim): plain_labels(names) for dim, names in coords.items() if names is not None
    }
    for name in set(dims).intersection(posterior.data_vars):
        posterior[name] = _with_axes(posterior[name], [*map(axis_name, dims[name])], labels)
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


def plain_labels(labels: Sequence[Any]) -> list[Any]:
    """The levels of a MultiIndex come as tuples, which xarray would take for a second axis."""
    return [str(label) if isinstance(label, tuple) else label for label in labels]


def _without_slashes(dataset: xr.Dataset) -> xr.Dataset:
    return dataset.rename({dim: axis_name(dim) for dim in dataset.dims if axis_name(dim) != dim})


def _with_arviz_names(stats: xr.Dataset) -> xr.Dataset:
    """A ``ZarrTrace`` keeps each step's statistics apart, as in ``sampler_0__diverging``.

    ``pm.sample`` gives them one name, and a last axis if several steps have it.
    """
    by_name: dict[str, list[str]] = {}
    for own in sorted(map(str, stats.data_vars)):
        if match := re.fullmatch(r"sampler_\d+__(.+)", own):
            by_name.setdefault(_ARVIZ_NAMES.get(match[1], match[1]), []).append(own)
    for name, steps in by_name.items():
        joined = (
            xr.concat([stats[x] for x in steps], f"{name}_dim_0") if steps[1:] else stats[steps[0]]
        )
        stats = stats.drop_vars(steps).assign({name: joined.transpose("chain", "draw", ...)})
    return stats


def _read(path: Path) -> xr.DataTree:
    """A folder is taken for a Zarr store, and a file for netCDF."""
    mend = "give what idata.to_netcdf, idata.to_zarr or a ZarrTrace wrote"
    if not path.exists():
        raise InputError(f"There is no file {path}; {mend}.")
    kind, engine = ("a Zarr store", "zarr") if path.is_dir() else ("netCDF", "h5netcdf")
    try:
        return xr.load_datatree(path, engine=engine)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Could not read {path} as {kind} ({error}); {mend}.") from None
