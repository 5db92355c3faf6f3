"""The error and cost of the non-conjugate references at the largest sizes that they are meant for.

python benchmarks/family_sizes.py
"""

import time

import numpy as np
from scipy import special, stats

import twinbayes as tb
from twinbayes.experiments._data.datasets import diabetes


def problems(rng):
    """Each one's name, and its case."""
    X = rng.normal(size=(300, 100)) + 0.5 * rng.normal(size=(300, 1))
    y = X[:, 0] - X[:, 1] + rng.normal(size=300)
    prior = tb.priors.zellner_siow(inclusion=0.5)
    yield "Zellner–Siow, 2¹⁵ subsets", tb.cases.regression(X[:, :15], y, prior=prior)

    sd, trials = rng.uniform(1, 5, 10_000), rng.integers(5, 60, 10_000)
    priors = {"mean_prior": (0, 5), "scale_prior": stats.halfcauchy(0, 5)}
    estimates, successes = (
        rng.normal(2, np.hypot(3, sd)),
        rng.binomial(trials, rng.beta(6, 14, sd.size)),
    )
    yield "Normal, 10,000 groups", tb.cases.hierarchical_normal(estimates, sd, **priors)
    yield "Binomial, 10,000 groups", tb.cases.hierarchical_binomial(successes, trials)

    prior = tb.priors.horseshoe(stats.halfcauchy(0, 0.1))
    yield (
        "Horseshoe, all scales unknown, diabetes",
        tb.cases.regression(*diabetes(), prior=prior, noise_prior=(1, 2500)),
    )
    prior = tb.priors.horseshoe(0.05)
    yield (
        "Horseshoe, unknown noise, 100 columns",
        tb.cases.regression(X, y, prior=prior, noise_prior="jeffreys"),
    )

    rows = rng.normal(size=(100_000, 10))
    outcomes = rng.random(len(rows)) < special.expit(rows @ np.linspace(-1, 1, 10))
    yield "Logistic, 200 × 10", tb.cases.logistic(rows[:200], outcomes[:200])
    yield "Logistic, 100,000 × 10", tb.cases.logistic(rows, outcomes)


if __name__ == "__main__":
    print("| Problem | se of the log evidence | CDF error | Reliable | CPU s |")
    print("|---" * 5 + "|")
    for name, case in problems(np.random.default_rng(0)):
        start = time.process_time()
        evidence = case.exact.log_evidence
        print(
            f"| {name} | {evidence.se:.0e} | {case.exact.cdf_error:.0e} | {evidence.reliable} "
            f"| {time.process_time() - start:.1f} |"
        )
