"""The cost of tb.audit on ordinary models.

    python benchmarks/audit_speed.py [MODEL ...]

Each runs in a new process with empty caches of compiled code. The times are CPU seconds, of child
processes too, and leave out only the import of PyMC and the building of the model.
"""

import json
import os
import sys

import numpy as np
import pymc as pm
from cold_start import cold


def correlated_slopes(rng):
    group, x = rng.integers(85, size=919), rng.normal(size=919)
    chol = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0]
    lines = pm.MvNormal("lines", pm.Normal("means", 0, 5, shape=2), chol=chol, shape=(85, 2))
    mean = lines[group, 0] + lines[group, 1] * x
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(x))


def zero_inflated_counts(rng):
    X = rng.normal(size=(10_000, 20))
    mean = np.exp(pm.Normal("a", 0, 2) + X @ pm.Normal("w", 0, 0.5, shape=20))
    psi, alpha = pm.Beta("psi", 2, 2), pm.Exponential("alpha", 1)
    pm.ZeroInflatedNegativeBinomial("y", psi, mean, alpha, observed=rng.poisson(2, 10_000))


def stochastic_volatility(rng):
    step, start = pm.Exponential("step", 10), pm.Normal.dist(0, 1)
    volatility = pm.GaussianRandomWalk("volatility", sigma=step, init_dist=start, shape=1000)
    nu = pm.Gamma("nu", 2, 0.1)
    pm.StudentT("y", nu, sigma=np.exp(volatility), observed=rng.normal(size=1000))


def own_likelihood(rng):
    def logp(t, scale, shape):
        z = shape * np.log(t / scale)
        return pm.math.switch(t > 0, np.log(shape / t) + z - 2 * pm.math.log1pexp(z), -np.inf)

    def random(scale, shape, rng, size):
        return scale * np.exp(rng.logistic(size=size) / shape)

    scale = np.exp(rng.normal(size=(2000, 5)) @ pm.Normal("w", shape=5))
    times = rng.exponential(size=2000)
    pm.CustomDist("y", scale, pm.Gamma("shape", 4, 2), logp=logp, random=random, observed=times)


MODELS = {
    add.__name__: add
    for add in (correlated_slopes, zero_inflated_counts, stochastic_volatility, own_likelihood)
}


def measure(name):
    """In the new process."""
    with pm.Model() as model:
        MODELS[name](np.random.default_rng(1))
    start = sum(os.times()[:4])
    import twinbayes as tb

    verdict = tb.audit(model, seed=1).verdict
    seconds = sum(os.times()[:4]) - start
    size = sum(x.size for x in model.initial_point().values())
    rows = model.rvs_to_values[model["y"]].data.size
    print(json.dumps({"seconds": seconds, "verdict": verdict, "size": size, "rows": rows}))


def main(names):
    print("| Model | Parameters | Observations | `tb.audit`, s | Verdict |")
    print("|" + " --- |" * 5)
    for name in names:
        run = cold(__file__, name)
        print(
            f"| {name.replace('_', ' ')} | {run['size']:,} | {run['rows']:,} "
            f"| {run['seconds']:.1f} | {run['verdict']} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2])
    else:
        main(sys.argv[1:] or MODELS)
