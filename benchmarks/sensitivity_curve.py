"""What a 50-point sensitivity curve costs beside one ``log_evidence``, and whether its errors hold.

    python benchmarks/sensitivity_curve.py [RUNS]

Each run makes a new fit, and times both calls on it in CPU seconds, with the model compiled. The
t-test is of Student's sleep data, and its exact curve comes from a quadrature here. The logistic
regression is there for a costly likelihood, and has no exact curve. Exits with 1 if the t-test's
curve costs over 3 times its evidence, has an se over 0.01, or covers the truth too seldom.
"""

import sys
import time

import numpy as np
import pymc as pm
from scipy import integrate, special, stats

import twinbayes as tb

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])  # Student (1908), as differences
SCALES = np.geomspace(0.02, 5, 50)
MOST_COST, MOST_SE, LEAST_COVERAGE = 3, 0.01, 0.9


def t_test(x=SLEEP):
    with pm.Model() as model:
        scale = pm.Data("scale", 0.5**0.5)
        sd = pm.Deterministic("sd", pm.math.exp(pm.Flat("log_variance") / 2))
        pm.Normal("x", sd * pm.Cauchy("effect", 0, scale), sd, observed=x)
    return model


def null_log_evidence(x=SLEEP):
    return special.gammaln(len(x) / 2) - len(x) / 2 * np.log(np.pi * x @ x)


def exact_log_evidence(scale, x=SLEEP):
    """A Cauchy is a normal whose variance g is inverse gamma (Rouder and others 2009)."""
    n = len(x)
    explained = n * x.mean() ** 2 / (x @ x)

    def bayes_factor(u):  # at g = scale² · exp(u)
        k = n * scale**2 * np.exp(u)
        prior = np.exp(-u / 2 - np.exp(-u) / 2) / np.sqrt(2 * np.pi)
        return prior / np.sqrt(1 + k) * (1 - explained * k / (1 + k)) ** (-n / 2)

    total, _ = integrate.quad(
        bayes_factor, -8, 90, points=range(-5, 60, 5), epsrel=1e-10, limit=200
    )
    return null_log_evidence(x) + np.log(total)


def logistic(rows=2000, columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = stats.bernoulli.rvs(special.expit(X @ rng.normal(0, 0.5, columns)), random_state=rng)
    with pm.Model() as model:
        w = pm.Normal("w", 0, pm.Data("scale", 1.0), shape=columns)
        pm.Bernoulli("y", logit_p=X @ w, observed=y)
    return model


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def run(model, scales, improper, seed):
    """The curve's table, and the times of the evidence and of the curve."""
    options = {"idata": tb.sampling.nutpie(model, seed=seed), "improper": improper, "seed": seed}
    _, one = timed(tb.log_evidence, model, **options)
    curve, all_ = timed(tb.sensitivity, model, {"scale": scales}, progress=False, **options)
    return curve.table, one, all_


def measure(name, model, scales, improper, runs):
    run(model, scales[::25], improper, seed=0)  # compiles
    tables, one, all_ = zip(
        *(run(model, scales, improper, k + 1) for k in range(runs)), strict=True
    )
    cost, se = sum(all_) / sum(one), max(table["se"].max() for table in tables)
    refits = np.mean([np.sum(table["method"] != "reweighting") for table in tables])
    reliable = np.mean([table["reliable"] for table in tables])
    print(f"{name}, {runs} runs: evidence {np.mean(one):.2f} s, curve {np.mean(all_):.2f} s,")
    print(f"  ratio {cost:.2f}, largest se {se:.4f}, {refits:.1f} anchors, {reliable:.0%} reliable")
    return tables, cost <= MOST_COST and se <= MOST_SE and reliable == 1


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 20
    tables, passed = measure("t-test", t_test(), SCALES, "log_variance", runs)
    truth = [exact_log_evidence(scale) for scale in SCALES]
    z = np.array([(table["log_evidence"] - truth) / table["se"] for table in tables])
    covered = np.mean(np.abs(z) <= 2, axis=1)
    # The rows of one curve share their points, so the error of the coverage is taken over runs.
    print(f"  ±2 se covers {covered.mean():.1%} ± {stats.sem(covered):.1%} of the exact values;")
    print(f"  z has mean {z.mean():.2f} and sd {z.std():.2f}, and is at most {np.abs(z).max():.1f}")
    measure("logistic", logistic(), np.geomspace(0.1, 10, 50), (), max(runs // 20, 1))
    raise SystemExit(int(not passed or covered.mean() < LEAST_COVERAGE))
