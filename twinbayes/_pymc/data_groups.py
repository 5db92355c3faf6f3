"""A model's data as the groups that ``pm.sample`` stores beside its draws."""

import numpy as np
import pymc as pm
import xarray as xr

from twinbayes._runtime.pymc_internals import find_constants, find_observations
from twinbayes.values.draws import labelled_arrays


def data_groups(model: pm.Model) -> dict[str, xr.Dataset]:
    """Copies of the observed values and of the other ``pm.Data``. An empty group is left out."""
    found = {"observed_data": find_observations(model), "constant_data": find_constants(model)}
    return {
        group: labelled_arrays(dense, model.named_vars_to_dims, model.coords)
        for group, data in found.items()
        # ArviZ has no faithful record of a sparse matrix.
        if (dense := {name: np.array(x) for name, x in data.items() if not hasattr(x, "nnz")})
    }
