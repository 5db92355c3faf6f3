"""Label the flat draws of our own samplers with the model's variables."""

import xarray as xr

from twinbayes._pymc import Density
from twinbayes.values import Array, Point
from twinbayes.values.draws import as_dataset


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
