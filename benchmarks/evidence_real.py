"""``tb.log_evidence`` at the default effort on two models whose evidence has no closed form.

    python benchmarks/evidence_real.py [--runs 5] [--models horseshoe]

Each run has 4 × 1,000 new NUTS draws. The spread of the values is the check on their errors.
"""

import argparse

import numpy as np
import pymc as pm
from evidence_sweep import ours
from sklearn.datasets import load_diabetes
from threadpoolctl import threadpool_limits

import twinbayes as tb


def poisson_process():
    """posteriordb's gp_pois_regr."""
    x, counts = np.arange(-10.0, 11, 2), [40, 37, 29, 12, 4, 3, 9, 19, 77, 82, 33]
    with pm.Model() as model:
        length, height = pm.Gamma("length", 25, 4), pm.HalfNormal("height", 2)
        covariance = height**2 * pm.math.exp(-(((x - x[:, None]) / length) ** 2) / 2)
        root = pm.math.cholesky(covariance + 1e-10 * np.eye(len(x)))
        pm.Poisson("counts", pm.math.exp(root @ pm.Normal("z", shape=len(x))), observed=counts)
    return model


def horseshoe():
    """The standardised diabetes data, with every scale unknown."""
    X, y = ((x - x.mean(axis=0)) / x.std(axis=0) for x in load_diabetes(return_X_y=True))
    with pm.Model() as model:
        scales = pm.HalfCauchy("tau", 1) * pm.HalfCauchy("local", 1, shape=10)
        weights = scales * pm.Normal("z", shape=10)
        pm.Normal("y", X @ weights, pm.HalfNormal("sigma", 1), observed=y)
    return model


MODELS = {build.__name__: build for build in (poisson_process, horseshoe)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    line = "{value:.4f} ± {se:.4f}, reliable: {reliable}, {seconds:.0f} CPU s"
    for name in options.models:
        model = MODELS[name]()
        for run in range(options.runs):
            with threadpool_limits(1):
                row = ours(model, tb.sampling.nutpie(model, seed=run), seed=10_000 + run)
            print(f"{name}: {line.format(**row)}", flush=True)


if __name__ == "__main__":
    main()
