"""Leave-one-out scores and their cost, beside a reference, ArviZ's PSIS and a loop of refits.

    python benchmarks/cross_validation.py [MODEL ...]

The times are CPU seconds on one core, with the compiling of each model. Those of PSIS include the
default fit that it needs. The loop of refits is not run: its cost is that of one more fit, times
the number of rows or groups. The toenails are left out by patient.
"""

import sys
import time
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy import optimize, sparse, special, stats

import twinbayes as tb

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import large_models

# By quadrature, for each fold. The last is uncertain by 0.02.
KNOWN = {"schools": -30.741875, "roaches": -5478.970, "roaches_overdispersed": -878.56}


def toenail_by_quadrature(table: pd.DataFrame) -> np.ndarray:
    """Each patient's score: a grid over the effect, in a Gauss–Hermite rule over the rest."""
    drug, visit, codes = table["terbinafine"], table["time"], pd.factorize(table["patient"])[0]
    design = np.column_stack([np.ones(len(table)), drug, visit, drug * visit])
    signs, z = 2 * table["severe"].to_numpy()[:, None] - 1, np.linspace(-6, 6, 61)
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))

    def patients(s: np.ndarray) -> np.ndarray:
        rows = special.log_expit(signs * ((design @ s[:4])[:, None] + np.exp(s[4]) * z))
        return np.log(np.exp(members @ rows) @ (0.2 * stats.norm.pdf(z)))

    def log_prior(s: np.ndarray) -> float:
        return s[4] - (s[:4] @ s[:4] + np.exp(2 * s[4])) / 50

    def energy(s: np.ndarray) -> float:
        return -log_prior(s) - patients(s).sum()

    mode, steps = optimize.minimize(energy, np.zeros(5)).x, 1e-3 * np.eye(5)
    corners = ((1, 1), (1, -1), (-1, 1), (-1, -1))
    hessian = [
        [sum(i * j * energy(mode + i * a + j * b) for i, j in corners) / 4e-6 for a in steps]
        for b in steps
    ]
    line, weights = special.roots_hermitenorm(5)
    index = np.indices([5] * 5).reshape(5, -1).T
    nodes = mode + line[index] @ np.linalg.cholesky(np.linalg.inv(hessian)).T
    each = np.array([patients(s) for s in nodes])
    whole = (np.log(weights) + line**2 / 2)[index].sum(1) + each.sum(1)
    whole += [*map(log_prior, nodes)]
    return special.logsumexp(whole) - special.logsumexp(whole[:, None] - each, axis=0)


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def psis(model: pm.Model, fit, groups):
    pm.compute_log_likelihood(fit, model=model, progressbar=False)
    if groups is None:
        return az.loo(fit, pointwise=True)
    (rows,) = fit["log_likelihood"].data_vars.values()
    by_group = rows.values @ pd.get_dummies(groups).to_numpy(float)
    return az.loo(az.from_dict({"log_likelihood": {"y": by_group}}), reff=1.0)


def measure(name: str) -> None:
    groups = None
    if name == "schools":
        y, sd = np.array([[28, 8, -3, 7, -1, 1, 18, 12.0], [15, 10, 16, 11, 9, 11, 10, 18]])
        model = tb.models.hierarchical_normal.plain(y, sd)
    else:
        model, _ = large_models.load(name)
    if name == "toenail":
        table = pd.read_csv(large_models.FOLDER / "classic" / "toenail.csv")
        groups, each = table["patient"], toenail_by_quadrature(table)
    known = KNOWN.get(name) or each.sum()

    _, reference = timed(tb.reference, model, seed=1)
    found, seconds = timed(tb.selection.leave_one_out, model, groups, seed=1)
    print(
        f"{name}: known {known:.3f}; ours {found.log_score:.3f} ± {found.log_score_error:.3f}, "
        f"reliable {found.reliable}, {seconds:.0f} s, {seconds / reference:.1f} references"
    )
    if groups is not None:
        print(f"  worst patient: {np.max(np.abs(found.log_density - each) / found.error):.1f} se")
    settings = {"model": model, "chains": 4, "cores": 1, "progressbar": False, "quiet": True}
    fit, fitting = timed(pm.sample, random_seed=1, **settings)
    plain, seconds = timed(psis, model, fit, groups)
    _, again = timed(pm.sample, random_seed=2, **settings)
    print(f"  PSIS {plain.elpd:.2f}, {fitting + seconds:.0f} s")
    print(f"  refits {again * len(found.log_density):.0f} s", flush=True)
    if groups is None:  # ArviZ builds its moment matching for rows alone
        matched, more = timed(az.loo_moment_match, fit, plain, model=model)
        print(f"  moment matching {matched.elpd:.2f}, {fitting + seconds + more:.0f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or [*KNOWN, "toenail"]:
        measure(name)
