"""How often the verdict fails right draws, and how often it fails wrong ones, at level 0.01.

    python benchmarks/verdict_rates.py [--runs 200] [--seed 1] [PART ...]

The parts are:

- chains: exact draws made into Markov chains, on skewed, heavy-tailed and hierarchical posteriors;
- nuts: nutpie's draws of the same posteriors, in long and in short runs;
- schools: default NUTS on the centred eight schools, which is wrong;
- faults: a cut tail and nonlinear dependence, in independent and in correlated draws;
- large: 1,000 effects against a reference as rough as is allowed, right and with one shifted.

The promise is for right draws with an ESS of 400 or more, so the others are counted apart.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
from reference_truths import centred_schools
from scipy import signal, special, stats

import twinbayes as tb
from twinbayes._runtime.quiet import quiet

SHAPE = (4, 1000)


class Posterior(NamedTuple):
    """``from_normal`` takes ``size`` standard normals to a draw; ``build`` states it in PyMC."""

    size: int
    marginals: dict
    from_normal: Callable
    log_density: Callable
    build: Callable | None = None

    @property
    def reference(self):
        def sample(count, rng):
            return self.from_normal(rng.standard_normal((count, self.size)))

        return tb.Reference(self.marginals, tb.Estimate(0.0), self.log_density, sample)

    @property
    def model(self):
        with pm.Model() as model:
            self.build()
        return model


def independent(marginal, build=None):
    """The quantile function is tabulated, as SciPy's is slow."""
    size, grid = np.size(marginal.mean()), np.linspace(-7, 7, 2801)
    table = np.arcsinh(1e6 * marginal.ppf(special.ndtr(grid)[:, None]))

    def from_normal(z):
        columns = [np.interp(z[..., j], grid, table[:, j]) for j in range(size)]
        return {"x": np.sinh(np.stack(columns, axis=-1)) / 1e6}

    return Posterior(
        size, {"x": marginal}, from_normal, lambda p: marginal.logpdf(p["x"]).sum(-1), build
    )


def hierarchy():
    """Neal's funnel, with a milder neck. NUTS is given the form that is not centred."""
    scale, effects = stats.lognorm(0.5), ScaleMixture(0.5, 5)

    def from_normal(z):
        tau = np.exp(0.5 * z[..., 0])
        return {"tau": tau, "theta": tau[..., None] * z[..., 1:]}

    def log_density(p):
        return scale.logpdf(p["tau"]) + stats.norm.logpdf(p["theta"], 0, p["tau"][:, None]).sum(-1)

    def build():
        pm.Deterministic("theta", pm.LogNormal("tau", 0, 0.5) * pm.Normal("z", shape=5))

    return Posterior(6, {"tau": scale, "theta": effects}, from_normal, log_density, build)


class ScaleMixture:
    """``size`` copies of a normal whose log sd is normal, by Gauss–Hermite quadrature."""

    def __init__(self, spread, size):
        nodes, weights = special.roots_hermitenorm(60)
        self.spread, self.zeros, self.grid = (
            spread,
            np.zeros(size),
            np.sinh(np.linspace(-5, 5, 8001)),
        )
        self.levels = (
            special.ndtr(self.grid[:, None] / np.exp(spread * nodes)) @ weights / weights.sum()
        )

    def mean(self):
        return self.zeros

    def std(self):
        return self.zeros + np.exp(self.spread**2)

    def cdf(self, x):
        return np.interp(x, self.grid, self.levels) + self.zeros

    def ppf(self, q):
        return np.interp(q, self.levels, self.grid) + self.zeros


SHAPES, DEGREES = np.array([0.7, 1, 3]), np.array([2.0, 3, 5])
POSTERIORS = {
    "skewed": lambda: independent(stats.gamma(SHAPES), lambda: pm.Gamma("x", SHAPES, 1)),
    "heavy-tailed": lambda: independent(
        stats.t(DEGREES), lambda: pm.StudentT("x", DEGREES, mu=0, sigma=1)
    ),
    "hierarchical": hierarchy,
}


def autoregressive(size, lag, rng):
    noise = rng.standard_normal((SHAPE[0], SHAPE[1] + 100, size))
    return signal.lfilter([np.sqrt(1 - lag**2)], [1, -lag], noise, axis=1)[:, 100:]


def sticky(size, lag, rng):
    """Chains that stay put with chance ``lag``, as Metropolis's do."""
    moves = np.maximum.accumulate(np.arange(SHAPE[1]) * (rng.random(SHAPE) > lag), axis=1)
    return rng.standard_normal((*SHAPE, size))[np.arange(SHAPE[0])[:, None], moves]


def pooled(size, rng, points=2500):
    """N(0, I) as a pool of points shows it: 2,500 of them give a CDF error of 0.01."""
    pool = rng.standard_normal((points, size))
    return tb.Reference(
        {"x": stats.norm(pool.mean(axis=0), pool.std(axis=0))},
        tb.Estimate(0.0),
        log_density=lambda point: -np.sum(point["x"] ** 2 + np.log(2 * np.pi), axis=-1) / 2,
        sample=lambda count, rng: {"x": pool[rng.integers(points, size=count)]},
        cdf_error=0.5 / np.sqrt(points),
        source="density",
        doubts=(),
        effective_draws=points,
    )


def chains(runs, rng):
    for name, make in POSTERIORS.items():
        posterior = make()
        for kind, lag in ((autoregressive, 0.78), (sticky, 0.75)):
            fits = (posterior.from_normal(kind(posterior.size, lag, rng)) for _ in range(runs))
            yield f"{name}, {kind.__name__}", (tb.compare(posterior.reference, x) for x in fits)


def nuts(runs, rng):
    for name, make in POSTERIORS.items():
        posterior = make()
        for draws in (1000, 300):
            fits = nuts_fits(posterior.model, runs, rng, draws=draws)
            yield f"{name}, NUTS, 4 × {draws:,}", (tb.compare(posterior.reference, x) for x in fits)


def nuts_fits(model, runs, rng, **settings):
    for seed in rng.integers(2**31, size=runs).tolist():
        with quiet():
            fit = tb.sampling.nutpie(model, seed=seed, target_accept=0.8, **settings)
        yield fit


def schools(runs, rng):
    model = centred_schools().model
    reference = tb.reference(model, seed=rng, progress=False)
    fits = nuts_fits(model, runs, rng, tune=1000)
    yield "centred schools", (tb.check(model, idata=x, reference=reference, seed=1) for x in fits)


def cut(lowest, highest):
    """Keeps the quantiles between these, and the chains' autocorrelation."""
    return lambda z: special.ndtri(lowest + (highest - lowest) * special.ndtr(z))


def tied_signs(z):
    return np.concatenate([z[..., :1] * np.sign(z.prod(axis=-1, keepdims=True)), z[..., 1:]], -1)


def tied_sizes(z):
    return np.concatenate([np.copysign(z[..., 1:2], z[..., :1]), z[..., 1:]], axis=-1)


FAULTS = {
    "cut at ±2.5": (1, cut(*special.ndtr([-2.5, 2.5]))),
    "a tail of 1% missing": (1, cut(0, 0.99)),
    "x₁ = ±x₀": (3, tied_sizes),
    "a product of three signs that is always 1": (3, tied_signs),
}


def faults(runs, rng):
    for name, (size, spoil) in FAULTS.items():
        reference = independent(stats.norm(np.zeros(size))).reference
        for lag in (0.0, 0.5):
            fits = ({"x": spoil(autoregressive(size, lag, rng))} for _ in range(runs))
            yield f"{name}, lag-1 correlation {lag}", (tb.compare(reference, x) for x in fits)


def large(runs, rng):
    for shift in (0.0, 0.3):
        fits = (
            autoregressive(1000, 1 / 3, rng) + shift * (np.arange(1000) == 7) for _ in range(runs)
        )
        yield (
            f"1,000 effects, one {shift} sd off",
            (tb.compare(pooled(1000, rng), {"x": x}) for x in fits),
        )


PARTS = {part.__name__: part for part in (chains, nuts, schools, faults, large)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--reasons", action="store_true", help="print the first of each row's fails"
    )
    options = parser.parse_args()
    print("| Draws | Median ESS | ESS of 400 or more: pass, inconclusive, fail | Under 400 |")
    print("| --- | ---: | --- | --- |")
    for part in options.parts or PARTS:
        rng = np.random.default_rng([options.seed, list(PARTS).index(part)])
        for name, results in PARTS[part](options.runs, rng):
            found = [(x.diagnostics.ess, x.verdict, x.reason) for x in results]
            counts = Counter((ess >= 400, verdict) for ess, verdict, _ in found)
            cells = [
                ", ".join(str(counts[enough, x]) for x in ("pass", "inconclusive", "fail"))
                for enough in (True, False)
            ]
            ess = np.median([ess for ess, _, _ in found])
            print(f"| {name} | {ess:,.0f} | {' | '.join(cells)} |", flush=True)
            for ess, _, reason in [x for x in found if x[1] == "fail"][: 6 * options.reasons]:
                print(f"    ESS {ess:.0f}: {reason}")


if __name__ == "__main__":
    main()
