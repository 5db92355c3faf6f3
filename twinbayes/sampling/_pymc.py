"""PyMC's own samplers, under one signature."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from twinbayes import _normalisation as normalisation
from twinbayes._pymc import compile_density
from twinbayes._runtime.quiet import quiet
from twinbayes.sampling._gibbs import possible_start
from twinbayes.sampling.interface import of_any_model
from twinbayes.values import Array, Estimate, InputError
from twinbayes.values.draws import arrays, as_dataset

# With its default optimiser ADVI stops far short of a posterior that is tens of units from 0.
_ADVI_RATES = np.geomspace(0.1, 1e-4, 15_000)


@of_any_model
def pymc_nuts(model: pm.Model, *, seed: int | None = None, **settings: Any) -> xr.DataTree:
    """PyMC's NUTS, with its Gibbs step for categorical variables. Settings go to ``pm.sample``."""
    categorical = [rv for rv in model.free_RVs if isinstance(rv.owner.op, pm.Categorical)]

    def step() -> Any:
        return pm.CategoricalGibbsMetropolis(categorical, proposal="proportional")

    return run_pymc(model, seed, step if categorical else None, nuts_sampler="pymc", **settings)


@of_any_model
def metropolis(model: pm.Model, *, seed: int | None = None, **settings: Any) -> xr.DataTree:
    """PyMC's random-walk Metropolis."""
    return run_pymc(model, seed, pm.Metropolis, **settings)


@of_any_model
def slice_sampler(model: pm.Model, *, seed: int | None = None, **settings: Any) -> xr.DataTree:
    """PyMC's slice sampler."""
    require_continuous(model, "Slice sampling")
    return run_pymc(model, seed, pm.Slice, **settings)


@of_any_model
def advi(
    model: pm.Model, *, seed: int | None = None, draws: int = 1000, chains: int = 4
) -> xr.DataTree:
    """Mean-field ADVI: one fit, whose independent draws are dealt out as chains."""
    return _variational("advi", model, seed, draws, chains)


@of_any_model
def fullrank_advi(
    model: pm.Model, *, seed: int | None = None, draws: int = 1000, chains: int = 4
) -> xr.DataTree:
    """Full-rank ADVI: one fit, whose independent draws are dealt out as chains."""
    return _variational("fullrank_advi", model, seed, draws, chains)


@of_any_model
def smc(
    model: pm.Model, *, seed: int | None = None, draws: int = 1000, chains: int = 4
) -> xr.DataTree:
    """PyMC's sequential Monte Carlo, with ``draws`` particles in each of ``chains`` runs.

    The tree's attribute ``log_evidence`` holds each run's estimate.
    """
    for rv in model.free_RVs:
        if isinstance(rv.owner.op, pm.Categorical):
            raise InputError(f"SMC would propose values of {rv.name} that are out of range.")
        if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat):
            raise InputError(f"SMC starts from the prior, and that of {rv.name} is improper.")
        if model.rvs_to_initial_values.get(rv) is not None:
            raise InputError(f"The initval of {rv.name} would collapse SMC's particles.")
    with quiet():
        result = pm.sample_smc(
            draws,
            chains=chains,
            cores=1,
            model=model,
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
        )
    # These statistics are ragged, which netCDF cannot store, so only their last values are kept.
    by_stage = result["sample_stats"]["log_marginal_likelihood"].values
    runs = [np.hstack(list(run)).astype(float) for run in by_stage.reshape(chains, -1)]
    tree = xr.DataTree.from_dict({"posterior": result["posterior"].to_dataset()})
    tree.attrs["log_evidence"] = [float(run[~np.isnan(run)][-1]) for run in runs]
    return tree


def smc_log_evidence(
    model: pm.Model, *, seed: int | None = None, potentials: Mapping[str, str] | None = None
) -> Estimate:
    """PyMC's SMC estimate from 2 runs of 2,000 particles; NaN, with the reason, if it has none."""
    try:
        declared = normalisation.admit(model, (), potentials, withhold=True)
        tree = smc(model, seed=seed, draws=2000, chains=2)
        density = compile_density(model)
        rows = density.unconstrain({name: np.concatenate(x) for name, x in arrays(tree).items()})
        return normalisation.correct(
            _of_runs(tree.attrs["log_evidence"]),
            density,
            rows,
            declared,
            np.random.default_rng(seed),
        )
    except Exception as error:  # it has no say in the verdict, so it must not end the check
        return Estimate(np.nan, np.nan, "PyMC's SMC", reliable=False, warnings=(str(error),))


def _of_runs(runs: list[float]) -> Estimate:
    return Estimate(
        float(np.mean(runs)),
        float(np.std(runs, ddof=1) / np.sqrt(len(runs))),
        "PyMC's SMC",
        reliable=False,
        warnings=("SMC's error is only the spread of two runs, which can agree and be far off.",),
    )


def run_pymc(
    model: pm.Model, seed: int | None, step: Callable[[], Any] | None, **settings: Any
) -> xr.DataTree:
    """``pm.sample``, quietly and in one process. ``step`` makes its step method."""
    defaults: dict[str, Any] = {
        "chains": 4,
        "cores": 1,
        "progressbar": False,
        "compute_convergence_checks": False,
    }
    if model.discrete_value_vars:
        # PyMC's steps stay, without an error, on an impossible state that they start from.
        start = _possible_values(model, seed)
        defaults["initvals"] = {name: x for name, x in start.items() if x.dtype.kind != "f"}
    with quiet(), model:
        try:
            return pm.sample(random_seed=seed, step=step and step(), **(defaults | settings))
        except pm.exceptions.SamplingError:  # PyMC's own start is impossible
            defaults["initvals"] = _possible_values(model, seed)
            return pm.sample(random_seed=seed, step=step and step(), **(defaults | settings))


def _possible_values(model: pm.Model, seed: int | None) -> dict[str, Array]:
    density = compile_density(model)
    point = possible_start(density, np.random.default_rng(seed))
    return {name: x[0] for name, x in density.constrain(point[None], deterministics=False).items()}


def _variational(
    method: str, model: pm.Model, seed: int | None, draws: int, chains: int
) -> xr.DataTree:
    require_continuous(model, "ADVI")
    rate = pytensor.shared(_ADVI_RATES[0])
    with quiet(), model:
        on_bound = not all(np.isfinite(x).all() for x in model.initial_point(seed).values())
        fit = pm.fit(
            len(_ADVI_RATES),
            start=_possible_values(model, seed) if on_bound else None,
            method=method,
            obj_optimizer=pm.adam(learning_rate=rate),
            callbacks=[lambda _fit, _losses, step: rate.set_value(_ADVI_RATES[step - 1])],
            random_seed=seed,
            progressbar=False,
        )
        posterior = fit.sample(chains * draws, random_seed=seed)["posterior"]
    dealt = {name: x.values.reshape(chains, draws, *x.shape[2:]) for name, x in posterior.items()}
    labelled = as_dataset(dealt, model.named_vars_to_dims, model.coords)
    return xr.DataTree.from_dict({"posterior": labelled.assign_attrs(inference_library="pymc")})


def require_continuous(model: pm.Model, sampler: str) -> None:
    """Refuse a model with a discrete variable."""
    if model.discrete_value_vars:
        name = model.discrete_value_vars[0].name
        raise InputError(f"{sampler} cannot take the discrete variable {name}; try gibbs.")
