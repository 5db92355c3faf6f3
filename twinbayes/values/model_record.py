"""What a reference keeps of its model, so as to give draws that look like a fit of it."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr

from twinbayes._records import netcdf
from twinbayes.values.arrays import Array, Point
from twinbayes.values.draws import Dims, as_dataset
from twinbayes.values.resampling import Resampler

_BATCH = 250  # draws at a time, since a step of a Deterministic may be as large as the data
# A file holds the Deterministics at as many points as a default fit has draws, or at more if they
# are few. Beyond half a gigabyte it leaves out the largest.
_DRAWS_OF_A_FIT, _FEW_NUMBERS, _MOST_NUMBERS = 4000, 2**20, 2**26


@dataclass(frozen=True, eq=False)
class ModelRecord:
    """By default it knows nothing, and reports the draws as they are.

    Attributes
    ----------
    complete
        From a batch of the reference's draws to every variable that a fit reports.
    dims
        The names of each variable's axes, where the model gives them.
    groups
        A fit without its draws: the posterior's coords and attributes, and the data.
    sample, worth
        Other points to draw from, and how many independent draws they are worth. A loaded
        reference has no model to compute with, and draws from those that were completed.
    unsaved
        The Deterministics that were too large for the file.
    """

    complete: Callable[[Point, np.random.Generator], Point] = lambda draws, rng: draws
    dims: Dims = field(default_factory=dict)
    groups: Mapping[str, xr.Dataset] = field(default_factory=dict)
    sample: Resampler | None = None
    worth: float = np.inf
    unsaved: tuple[str, ...] = ()

    def tree(self, draws: Point, chains: int, rng: np.random.Generator) -> xr.DataTree:
        """From the reference's draws, with the chains end to end."""
        if self.unsaved:
            warnings.warn(
                f"The draws lack {', '.join(self.unsaved)}, which the reference's file had no room "
                "for. pm.compute_deterministics adds them, and so does tb.check with the model.",
                stacklevel=3,
            )
        values = {
            name: x.reshape(chains, len(x) // chains, *x.shape[1:])
            for name, x in self._completed(draws, rng).items()
        }
        groups = {name: group.copy(deep=True) for name, group in self.groups.items()}
        known = groups.get("posterior", xr.Dataset())
        posterior = as_dataset(values, self.dims, known.indexes)
        for dim, size in posterior.sizes.items():
            if dim not in posterior.indexes:  # numbered as PyMC does, unless a case has labels
                labelled = known.sizes.get(dim) == size
                posterior.coords[dim] = known.indexes[dim] if labelled else np.arange(size)
        groups["posterior"] = posterior.assign_attrs(known.attrs, inference_library="twinbayes")
        return xr.DataTree.from_dict(groups)

    def encode(self, pool: Resampler) -> tuple[dict[str, Any], dict[str, Array]]:
        """An entry for the header of a reference's file, and arrays to go beside the ``pool``."""
        rng, source = np.random.default_rng(0), self.sample or pool
        sizes = {name: x.size for name, x in self.complete(source(1, rng), rng).items()}
        added = sorted(sizes.keys() - pool.values.keys(), key=lambda name: (sizes[name], name))
        numbers = np.cumsum([sizes[name] for name in added]) * min(source.size, _DRAWS_OF_A_FIT)
        unsaved = added[np.searchsorted(numbers, _MOST_NUMBERS, "right") :]
        names, worth = [name for name in sizes if name not in unsaved], self.worth
        groups = netcdf.encode(xr.DataTree.from_dict(dict(self.groups)))
        arrays = {"model_groups": np.frombuffer(groups, np.uint8)}
        if added != unsaved:
            most = max(_DRAWS_OF_A_FIT, _FEW_NUMBERS // sum(sizes[name] for name in names))
            kept = source.thinned(most, rng)
            values = self._completed(kept.values, rng, unsaved)
            arrays |= {f"model_points{i}": values[name] for i, name in enumerate(names)}
            arrays["model_weights"] = kept.weights
            worth = min(worth, most) if source.size > most else worth
        entry = {"reported": names, "unsaved": [*self.unsaved, *unsaved], "worth": worth}
        return entry | {"dims": dict(self.dims)}, arrays

    @classmethod
    def decode(cls, entry: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """What ``encode`` was given."""
        names, sample = entry["reported"], None
        if "model_weights" in arrays:
            values = {name: arrays[f"model_points{i}"] for i, name in enumerate(names)}
            sample = Resampler(values, arrays["model_weights"])
        tree = netcdf.decode(arrays["model_groups"].tobytes())
        groups = {name: node.to_dataset() for name, node in tree.children.items()}

        def complete(draws: Point, _: np.random.Generator) -> Point:
            return {name: draws[name] for name in names}

        return cls(complete, entry["dims"], groups, sample, entry["worth"], tuple(entry["unsaved"]))

    def _completed(
        self, draws: Point, rng: np.random.Generator, without: Collection[str] = ()
    ) -> Point:
        count, found = len(next(iter(draws.values()))), dict[str, Array]()
        for start in range(0, count, _BATCH):
            batch = slice(start, start + _BATCH)
            for name, x in self.complete({k: v[batch] for k, v in draws.items()}, rng).items():
                if name not in without:
                    if not start:
                        dtype = np.int8 if x.dtype == bool else x.dtype  # ArviZ needs numbers
                        found[name] = np.empty((count, *x.shape[1:]), dtype)
                    found[name][batch] = x
        return found
