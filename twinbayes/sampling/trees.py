"""Label the flat draws of our own samplers with the model's variables."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from twinbayes._pymc import Density
from twinbayes.values import Array, InputError, Point
from twinbayes.values.draws import as_dataset

_START_ATTEMPTS = 100


def finite_start(density: Density, seed: int | np.random.Generator) -> Array:
    """A jittered starting point at which the model has a finite density."""
    rng = np.random.default_rng(seed)
    for point in _candidates(density, rng):
        if np.isfinite(density.log_density(point[None])[0]):
            return point
    raise InputError(
        f"The model's log density was not finite at any of {2 * _START_ATTEMPTS} starting points. "
        "Look for the cause with model.debug(), or give the variables an initval."
    )


def _candidates(density: Density, rng: np.random.Generator) -> Iterator[Array]:
    """Ever further from PyMC's start: first in the continuous variables, then in counts too."""
    for jitter in np.geomspace(1, 30, _START_ATTEMPTS):
        yield density.initial_point(rng, jitter)
    low, high = density.supports().T
    for reach in np.geomspace(1, 1e6, _START_ATTEMPTS):
        point = density.initial_point(rng, 1 if density.discrete.any() else reach)
        raised = point + rng.integers(int(reach) + 1, size=density.size)
        yield np.where(density.discrete, np.fmax(low, np.fmin(raised, high)), point)


def labelled(density: Density, points: Array, stats: Point, sampler: str) -> xr.DataTree:
    """The tree for ``points`` of shape (chain, draw, coordinate)."""
    model = density.model
    natural = density.constrain(points.reshape(-1, density.size))
    shaped = {name: x.reshape(points.shape[:2] + x.shape[1:]) for name, x in natural.items()}
    posterior = as_dataset(shaped, model.named_vars_to_dims, model.coords)
    posterior.attrs["inference_library"] = "twinbayes"
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": as_dataset(stats)})
    tree.attrs["sampler"] = sampler
    return tree
