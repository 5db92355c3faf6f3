"""Store beside the draws what the figures need of the reference and the model.

A saved result can then be drawn again without either of them.
"""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from twinbayes._check.report.elements import pictured
from twinbayes._check.report.order import order_of
from twinbayes._runtime.quiet import quiet
from twinbayes.values import Array, Marginal, Reference
from twinbayes.values.draws import as_dataset

if TYPE_CHECKING:
    from twinbayes._check.result import Result
    from twinbayes._pymc import Density

# The noise in a CDF that was estimated from points would make a density on narrow cells ragged.
_FINE_CELLS, _COARSE_CELLS, _NOISY_CDF_ERROR = 160, 40, 1e-4
_MOST_CURVES = 200  # elements; a larger model keeps curves only for the variables that it shows
_PREDICTED_NUMBERS = 50_000


def with_overlays(result: "Result") -> xr.DataTree:
    """The draws, with the groups ``exact``, ``posterior_predictive`` and ``observed_data``."""
    tree = result.idata.copy()
    with quiet():
        if result.reference is not None:
            tree["exact"] = _exact_densities(result.reference, _drawn_variables(result))
        density = result._density
        if density is not None and density.current and "posterior_predictive" not in tree.children:
            for group, dataset in _predictions(density, tree, result.seed).items():
                tree[group] = dataset
    return tree


def _drawn_variables(result: "Result") -> set[str]:
    order = order_of(result)
    if len(order.rows) <= _MOST_CURVES:
        return set(result.variables)
    return {element.variable for part in pictured(result, order) for element in part}


def _exact_densities(reference: Reference, names: set[str]) -> xr.Dataset:
    """For each continuous variable, x and the density there, by grid point and element."""
    noisy = reference.source == "density" and reference.cdf_error > _NOISY_CDF_ERROR
    cells = _COARSE_CELLS if noisy else _FINE_CELLS
    return xr.Dataset(
        {
            name: (["axis", "grid", f"{name}_element"], _density_on_grid(marginal, cells))
            for name, marginal in reference.marginals.items()
            if name in names and not hasattr(marginal, "pmf")
        },
        {} if "axis" in names else {"axis": ["x", "density"]},
    )


def _density_on_grid(marginal: Marginal, cells: int) -> Array:
    """From differences of the CDF, which every marginal has. Point masses are left out."""
    low, lower, upper, high = (np.asarray(marginal.ppf(q)) for q in (2e-4, 0.025, 0.975, 1 - 2e-4))
    reach = np.where(upper > lower, upper - lower, np.inf) / 2  # a long tail would hide the bulk
    edges = np.linspace(np.fmax(low, lower - reach), np.fmin(high, upper + reach), cells + 1)
    cdf = marginal.cdf(edges)
    for atom in np.unique(getattr(marginal, "atoms", ())):
        at = np.full(low.shape, atom, dtype=float)
        cdf = cdf - (edges >= at) * (marginal.cdf(at) - marginal.cdf(np.nextafter(at, -np.inf)))
    with np.errstate(all="ignore"):
        density = np.diff(cdf, axis=0) / np.diff(edges, axis=0)
    return np.stack([(edges[1:] + edges[:-1]) / 2, density]).reshape(2, cells, -1)


def _predictions(density: "Density", tree: xr.DataTree, seed: int) -> dict[str, xr.Dataset]:
    import pymc as pm

    model, posterior = density.model, tree["posterior"].to_dataset()
    if not model.observed_RVs or any(rv.name not in posterior for rv in model.free_RVs):
        return {}
    graphs = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    values = density.over_data("observed values", lambda: ([], graphs))()
    observed = {rv.name: x for rv, x in zip(model.observed_RVs, values, strict=True) if x.size}
    if not observed:
        return {}
    per_chain = (
        _PREDICTED_NUMBERS / sum(x.size for x in observed.values()) / posterior.sizes["chain"]
    )
    step = int(np.ceil(posterior.sizes["draw"] / np.clip(per_chain, 5, 250)))
    thinned = posterior.isel(draw=slice(None, None, step))
    try:
        predicted = pm.sample_posterior_predictive(
            thinned,
            model,
            var_names=list(observed),
            freeze_vars=[rv.name for rv in model.free_RVs],
            random_seed=seed,
            progressbar=False,
            return_inferencedata=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    except (NotImplementedError, ValueError):  # a likelihood that cannot simulate, or bad draws
        return {}
    replicas = as_dataset(predicted).assign_coords(draw=thinned["draw"].values)
    data = xr.Dataset({name: (replicas[name].dims[2:], x) for name, x in observed.items()})
    return {"posterior_predictive": replicas, "observed_data": data}
