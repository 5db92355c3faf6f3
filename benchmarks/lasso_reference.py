"""The real error and the cost of the lasso's reference.

    python benchmarks/lasso_reference.py [--runs 8]

Each problem is solved with several independent sets of Sobol points. Where the truth is known the
errors are measured from it, and elsewhere from the runs' own spread. Exits with 1 if a target is
missed.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

import twinbayes as tb
from twinbayes.analytic import lasso, rows
from twinbayes.analytic.linear import LinearProblem
from twinbayes.experiments._data.datasets import diabetes


class Task(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    scale: float
    noise: float | tuple[float, float]
    target: float = np.inf  # root mean square error of the log evidence
    truth: float | None = None


def simulate(rng, n, p, correlation=0.5):
    """Equally correlated columns, of which three in ten matter."""
    shared, own = rng.normal(size=(n, 1)), rng.normal(size=(n, p))
    X = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return X, X @ (rng.laplace(size=p) * (rng.random(p) < 0.3)) + rng.normal(size=n)


def pair_log_evidence(X, y, scale):
    """Two columns with unit noise, by Gauss-Legendre panels that meet at the kink."""
    nodes, weights = special.roots_sh_legendre(10)
    edges = np.arange(-12, 12, 0.25)
    w = (edges[:, None] + 0.25 * nodes).ravel()
    log_prior = stats.laplace.logpdf(w, scale=scale) + np.log(0.25 * np.tile(weights, edges.size))
    rss = sum((value - a * w[:, None] - b * w) ** 2 for (a, b), value in zip(X, y, strict=True))
    return special.logsumexp(log_prior[:, None] + log_prior - rss / 2) - len(y) / 2 * np.log(
        2 * np.pi
    )


def hidden_pairs(rng):
    """Fifty two-column problems, with rows mixed by a rotation: the evidence is their product."""
    pairs = [simulate(rng, 6, 2, correlation=0.8) for _ in range(50)]
    rotation = stats.ortho_group.rvs(300, random_state=rng)
    X, y = linalg.block_diag(*(X for X, _ in pairs)), np.concatenate([y for _, y in pairs])
    truth = sum(pair_log_evidence(*pair, 0.5) for pair in pairs)
    return Task("100 columns, in pairs", rotation @ X, rotation @ y, 0.5, 1.0, 1e-3, truth)


def tasks():
    rng = np.random.default_rng(0)
    X, y = diabetes()
    yield Task("3 columns", *simulate(rng, 20, 3), 1, 1.0)
    yield Task("3 columns, noise unknown", *simulate(rng, 20, 3), 1, (3, 2))
    yield Task("diabetes", X.to_numpy(), y, 10, 54.0, 1e-4)
    yield Task("diabetes, noise unknown", X.to_numpy(), y, 0.2, (2, 3000), 1e-4)
    yield hidden_pairs(rng)
    yield Task("100 columns, 200 rows", *simulate(rng, 200, 100), 0.5, 1.0, 1e-3)
    yield Task("60 columns, 40 rows", *simulate(rng, 40, 60), 0.5, 1.0)
    yield Task("50 columns, 1,000,000 rows", *simulate(rng, 10**6, 50), 0.5, (2, 2))


def solve(task, seed) -> tuple[tb.Reference, float]:
    start = time.process_time()
    problem = LinearProblem(rows.summarise(task.X, task.y), task.noise, None)
    exact = lasso.reference(np.full(task.X.shape[1], task.scale), problem, seed=seed)
    return exact, time.process_time() - start


def measure(task, runs):
    found, seconds = zip(*(solve(task, seed) for seed in range(runs)), strict=True)
    values = np.array([exact.log_evidence.value for exact in found])
    error = (
        values.std(ddof=1) if task.truth is None else np.sqrt(np.mean((values - task.truth) ** 2))
    )
    points = found[0].marginals["w"].ppf([[0.05], [0.25], [0.5], [0.75], [0.95]])
    cdf_spread = np.std([exact.marginals["w"].cdf(points) for exact in found], axis=0, ddof=1).max()
    print(
        f"| {task.name} | {error:.1e} | {np.mean([x.log_evidence.se for x in found]):.1e} "
        f"| {cdf_spread:.1e} | {np.mean([x.cdf_error for x in found]):.1e} "
        f"| {np.median(seconds):.2f} |" + (" MISSED" if error > task.target else ""),
        flush=True,
    )
    return error <= task.target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=8)
    runs = parser.parse_args().runs
    print("| Problem | Log evidence error | Stated | Worst CDF error | Stated | CPU seconds |")
    print("|---" * 6 + "|")
    met = [measure(task, runs) for task in tasks()]
    raise SystemExit(not all(met))
