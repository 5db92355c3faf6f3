"""Random PyMC models whose evidence, draws and some marginal CDFs are known without twinbayes.

``generate(seed)`` gives one. The seeds take each kind and size in turn, and all else is random. The
random numbers enter as ``pm.Data``, so the models of one kind and size share their compiled code.

Seeds below ``FIRST_PUBLISHED`` are for tuning and tests. The rest are only for published figures.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import integrate, special, stats

FIRST_PUBLISHED = 40_000


class Known(NamedTuple):
    """``sample(rng, n)`` gives n draws of the free variables, and ``cdfs`` is by variable."""

    model: pm.Model
    log_evidence: float
    sample: Callable
    cdfs: dict[str, Callable]

    def draws(self, seed, chains=4, draws=1000):
        found = self.sample(np.random.default_rng([seed, 1]), chains * draws)
        return {name: x.reshape(chains, draws, *x.shape[1:]) for name, x in found.items()}


def generate(seed):
    kind, size = structure(seed)
    with pm.Model() as model:
        return Known(model, *KINDS[kind][0](np.random.default_rng(seed), size))


def structure(seed):
    """The kind and the size of a seed's model."""
    return STRUCTURES[seed % len(STRUCTURES)]


# Conjugate models.


def regression(rng, size):
    """Correlated predictors in unlike units, with few rows to spare and an unknown noise."""
    rows = size + 4
    X = rng.normal(size=(rows, size)) @ _mixing(rng, size, 30).T
    spread, (shape, scale) = _log_uniform(rng, 0.1, 10, size), _log_uniform(rng, 0.5, 5, 2)
    y = _log_uniform(rng, 0.1, 100) * rng.normal(X @ rng.normal(0, spread))
    variance = pm.InverseGamma("variance", _data(shape), _data(scale))
    beta = pm.Normal("beta", 0, pt.sqrt(variance) * _data(spread), shape=size)
    pm.Normal("y", _data(X) @ beta, pt.sqrt(variance), observed=_data(y))

    q, r = np.linalg.qr(np.vstack([X, np.diag(1 / spread)]))
    root = np.linalg.inv(r)
    mean = root @ q[:rows].T @ y
    a = shape + rows / 2
    b = scale + (np.sum((y - X @ mean) ** 2) + np.sum((mean / spread) ** 2)) / 2
    log_evidence = (
        special.gammaln(a) - special.gammaln(shape) + shape * np.log(scale) - a * np.log(b)
    ) - (np.log(np.abs(np.diag(r)) * spread).sum() + rows / 2 * np.log(2 * np.pi))

    def sample(rng, n):
        v = b / rng.gamma(a, size=n)
        return {"variance": v, "beta": mean + rng.normal(0, v**0.5, (size, n)).T @ root.T}

    beta = stats.t(2 * a, mean, np.sqrt(b / a) * np.linalg.norm(root, axis=1))
    return log_evidence, sample, {"variance": stats.invgamma(a, 0, b).cdf, "beta": beta.cdf}


def counts(rng, size):
    """Rates, probabilities and a simplex, many of them against a bound for want of events."""
    shape, a, b = _log_uniform(rng, 0.4, 10, (3, size))
    alpha, exposure = _log_uniform(rng, 0.4, 10, size + 1), _log_uniform(rng, 0.1, 1000, size)
    trials, total = _log_uniform(rng, 1, 1000, size).astype(int), int(_log_uniform(rng, 3, 300))
    events = rng.poisson(exposure * rng.gamma(shape))
    heads = rng.binomial(trials, rng.beta(a, b))
    votes = rng.multinomial(total, rng.dirichlet(alpha))
    rate = pm.Gamma("rate", _data(shape), 1, shape=size)
    pm.Poisson("events", _data(exposure) * rate, observed=_data(events))
    p = pm.Beta("p", _data(a), _data(b), shape=size)
    pm.Binomial("heads", _data(trials), p, observed=_data(heads))
    shares = pm.Dirichlet("shares", _data(alpha), shape=size + 1)
    pm.Multinomial("votes", _data(total), shares, observed=_data(votes))

    log_evidence = (
        stats.nbinom.logpmf(events, shape, 1 / (1 + exposure)).sum()
        + stats.betabinom.logpmf(heads, trials, a, b).sum()
        + stats.dirichlet_multinomial.logpmf(votes, alpha, total)
    )
    rate = stats.gamma(shape + events, 0, 1 / (1 + exposure))
    p, alpha = stats.beta(a + heads, b + trials - heads), alpha + votes

    def sample(rng, n):
        found = {"rate": rate.rvs((n, size), rng), "p": p.rvs((n, size), rng)}
        return found | {"shares": rng.dirichlet(alpha, n)}

    shares = stats.beta(alpha, alpha.sum() - alpha)
    return log_evidence, sample, {"rate": rate.cdf, "p": p.cdf, "shares": shares.cdf}


def spikes(rng, size):
    """Effects with a narrow and a wide normal as their prior, so that each may have two modes."""
    weights = rng.dirichlet([3, 3])
    sds = np.array([_log_uniform(rng, 0.03, 0.3), _log_uniform(rng, 2, 10)])
    y = rng.normal(0, 2.5, size)
    effect = pm.NormalMixture("effect", _data(weights), np.zeros(2), _data(sds), shape=size)
    pm.Normal("y", effect, 1, observed=_data(y))

    parts = np.log(weights) + stats.norm.logpdf(y[:, None], 0, np.hypot(sds, 1))
    chances, kept = special.softmax(parts, axis=1), sds**2 / (1 + sds**2)

    def sample(rng, n):
        share = kept[(rng.random((n, size)) < chances[:, 1]).astype(int)]
        return {"effect": rng.normal(share * y, np.sqrt(share))}

    def cdf(x):
        return (chances * stats.norm.cdf(x[..., None], kept * y[:, None], kept**0.5)).sum(-1)

    return special.logsumexp(parts, axis=1).sum(), sample, {"effect": cdf}


# Hierarchies: closed forms given one parameter, which is integrated on a grid.


def centred(rng, size):
    """Groups with known errors. Where they differ by little, the posterior is a funnel."""
    return _groups(rng, size, centre=True)


def not_centred(rng, size):
    """The same, by standard effects. Where the groups differ by much, it is a curved ridge."""
    return _groups(rng, size, centre=False)


def _groups(rng, size, centre):
    unit = _log_uniform(rng, 0.01, 100)
    errors, wide = unit * _log_uniform(rng, 0.5, 2, size), 5 * unit
    y = rng.normal(rng.normal(0, wide), np.hypot(unit * _log_uniform(rng, 0.3, 5), errors))
    mu, tau = pm.Normal("mu", 0, _data(wide)), pm.HalfCauchy("tau", _data(unit))
    effects = pm.Normal("effects", *((mu, tau) if centre else (0, 1)), shape=size)
    pm.Normal("y", effects if centre else mu + tau * effects, _data(errors), observed=_data(y))

    def given(tau):
        """The precisions of the data, and the mean and precision of mu."""
        each = 1 / (tau[:, None] ** 2 + errors**2)
        total = each.sum(axis=1) + wide**-2
        return each, each @ y / total, total

    def log_joint(tau):
        each, mean, total = given(tau)
        fit = stats.norm.logpdf(y, mean[:, None], each**-0.5).sum(axis=1)
        occam = stats.norm.logpdf(mean, 0, wide) - np.log(total / (2 * np.pi)) / 2
        return stats.halfcauchy.logpdf(tau, 0, unit) + fit + occam

    line = _Line(log_joint)

    def sample(rng, n):
        tau = line.sample(rng, n)
        each, mean, total = given(tau)
        mu, t = rng.normal(mean, total**-0.5), tau[:, None]
        z = rng.normal(t * each * (y - mu[:, None]), errors * each**0.5)
        return {"mu": mu, "tau": tau, "effects": mu[:, None] + t * z if centre else z}

    return line.log_integral, sample, {"tau": line.cdf}


def rates(rng, size):
    """Poisson rates from a gamma distribution whose shape is unknown."""
    exposure, typical = _log_uniform(rng, 0.5, 50, size), _log_uniform(rng, 1, 10)
    y = rng.poisson(exposure * rng.gamma(a := typical * rng.lognormal(0, 0.5), 1 / a, size))
    shape = pm.Gamma("shape", 4, _data(4 / typical))
    rate = pm.Gamma("rate", shape, shape, shape=size)
    pm.Poisson("y", _data(exposure) * rate, observed=_data(y))

    def log_joint(a):
        fit = stats.nbinom.logpmf(y, a[:, None], a[:, None] / (a[:, None] + exposure))
        return stats.gamma.logpdf(a, 4, 0, typical / 4) + fit.sum(axis=1)

    line = _Line(log_joint)

    def sample(rng, n):
        a = line.sample(rng, n)
        return {"shape": a, "rate": rng.gamma(a[:, None] + y, 1 / (a[:, None] + exposure))}

    return line.log_integral, sample, {"shape": line.cdf}


def walk(rng, size):
    """A random walk with an unknown step, seen through noise."""
    noise = _log_uniform(rng, 0.01, 100)
    typical = noise * _log_uniform(rng, 0.2, 3)
    y = rng.normal(rng.normal(0, typical, size).cumsum(), noise)
    step = pm.LogNormal("step", _data(np.log(typical)), 0.7)
    level = pm.GaussianRandomWalk("level", 0, step, init_dist=pm.Normal.dist(0, step), shape=size)
    pm.Normal("y", level, _data(noise), observed=_data(y))

    times = np.arange(1, size + 1)
    variances, axes = np.linalg.eigh(np.minimum.outer(times, times))

    def log_joint(step):
        fit = stats.norm.logpdf(y @ axes, 0, np.sqrt(np.outer(step**2, variances) + noise**2))
        return stats.lognorm.logpdf(step, 0.7, 0, typical) + fit.sum(axis=1)

    line = _Line(log_joint)

    def sample(rng, n):
        step = line.sample(rng, n)
        kept = 1 / (1 + noise**2 / np.outer(step**2, variances))
        return {"step": step, "level": rng.normal(kept * (y @ axes), noise * kept**0.5) @ axes.T}

    return line.log_integral, sample, {"step": line.cdf}


def classes(rng, size):
    """A discrete class for each row, and an unknown shift of the second class."""
    share, typical = rng.uniform(0.2, 0.8), _log_uniform(rng, 1, 6)
    y = rng.normal(typical * (rng.random(size) < share))
    shift = pm.Gamma("shift", 3, _data(3 / typical))
    pm.Normal("y", shift * pm.Bernoulli("second", _data(share), shape=size), observed=_data(y))

    def parts(shift):
        first = np.log1p(-share) + stats.norm.logpdf(y)
        return first, np.log(share) + stats.norm.logpdf(y, shift[:, None])

    line = _Line(
        lambda x: stats.gamma.logpdf(x, 3, 0, typical / 3) + np.logaddexp(*parts(x)).sum(axis=1)
    )

    def sample(rng, n):
        first, second = parts(shift := line.sample(rng, n))
        return {"shift": shift, "second": (rng.logistic(second - first) > 0).astype(int)}

    return line.log_integral, sample, {"shift": line.cdf}


class _Line:
    """A positive parameter, by the trapezoid rule in its logarithm, which is exact to rounding."""

    def __init__(self, log_density):
        wide = np.linspace(-50, 20, 1401)
        logs = log_density(np.exp(wide)) + wide
        self.nodes = np.linspace(*wide[logs > logs.max() - 36][[0, -1]] + [-0.05, 0.05], 8001)
        logs = log_density(np.exp(self.nodes)) + self.nodes
        below = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), self.nodes, initial=0)
        self.log_integral, self.below = logs.max() + np.log(below[-1]), below / below[-1]

    def cdf(self, x):
        return np.interp(np.log(x), self.nodes, self.below)

    def sample(self, rng, n):
        return np.exp(np.interp(rng.random(n), self.below, self.nodes))


# Shapes: a density of u that integrates to 1, moved, turned and stretched at random.


def skewed(rng, size):
    """Jones and Pewsey's sinh-arcsinh of normals: skewed, with light or heavy tails."""
    skew, weight = rng.uniform(-1, 1, size), _log_uniform(rng, 0.6, 1.6, size)

    def log_density(u):
        angle = (power := _data(weight)) * pt.arcsinh(u) - _data(skew)
        slope = pt.log(power * pt.cosh(angle)) - pt.log1p(u**2) / 2
        return _standard(pt.sinh(angle)) + slope.sum()

    def sample(rng, n):
        return np.sinh((np.arcsinh(rng.normal(size=(n, size))) + skew) / weight)

    return _placed(rng, size, log_density, sample, {"z": stats.norm.cdf})


def curved(rng, size):
    """Each coordinate of the second half follows a parabola in one of the first."""
    half = size // 2
    bend = rng.uniform(-1, 1, half) * _log_uniform(rng, 0.2, 2)

    def log_density(u):
        return _standard(pt.concatenate([u[:half], u[half:] - _data(bend) * u[:half] ** 2]))

    def sample(rng, n):
        first, second = rng.normal(size=(2, n, half))
        return np.hstack([first, second + bend * first**2])

    return _placed(rng, size, log_density, sample, {"z": stats.norm.cdf})


def funnel(rng, size):
    """The first coordinate sets the log scale of each of the rest, at a rate of its own."""
    rate = np.append(0, rng.uniform(0.3, 1, size - 1) * rng.uniform(0.3, 1.5))

    def log_density(u):
        log_scales = _data(rate) * u[0]
        return _standard(u * pt.exp(-log_scales)) - log_scales.sum()

    def sample(rng, n):
        z = rng.normal(size=(n, size))
        return z * np.exp(rate * z[:, :1])

    return _placed(rng, size, log_density, sample, {"z": stats.norm.cdf}, turn=False)


def heavy(rng, size):
    """A multivariate t with 2 to 10 degrees of freedom."""
    nu = _log_uniform(rng, 2, 10)
    peak = stats.multivariate_t.logpdf(np.zeros(size), np.zeros(size), df=nu)

    def log_density(u):
        squares = (pm.Deterministic("u", u) ** 2).sum()
        return _data(peak) - _data((nu + size) / 2) * pt.log1p(squares / _data(nu))

    def sample(rng, n):
        return rng.normal(size=(n, size)) / np.sqrt(rng.chisquare(nu, (n, 1)) / nu)

    return _placed(rng, size, log_density, sample, {"u": stats.t(nu).cdf})


def modes(rng, size):
    """Three normals of unlike weights and widths, which overlap or lie far apart."""
    weights, sds = rng.dirichlet([1.5] * 3), _log_uniform(rng, 0.5, 2, (3, size))
    means = rng.normal(size=(3, size)) * _log_uniform(rng, 2, 12) / np.sqrt(size)

    def log_density(u):
        parts = pm.logp(pm.Normal.dist(_data(means), _data(sds)), pm.Deterministic("u", u))
        return pt.logsumexp(_data(np.log(weights)) + parts.sum(axis=1))

    def sample(rng, n):
        part = rng.choice(3, n, p=weights)
        return rng.normal(means[part], sds[part])

    def cdf(u):
        return weights @ stats.norm.cdf(u[..., None, :], means, sds)

    return _placed(rng, size, log_density, sample, {"u": cdf})


def _placed(rng, size, log_density, sample, cdfs, turn=True):
    """x = centre + A u has a wide prior, and the likelihood that makes up the rest."""
    A = _mixing(rng, size, 10) if turn else np.diag(_log_uniform(rng, 0.01, 100, size))
    widths, log_evidence = 5 * np.linalg.norm(A, axis=1), rng.normal(0, 100)
    centre = rng.normal(0, widths)
    prior = pm.StudentT.dist(3, sigma=(wide := _data(widths)))
    x = pm.StudentT("x", 3, sigma=wide, shape=size)
    log_posterior = log_density(_data(np.linalg.inv(A)) @ (x - _data(centre)))
    constant = _data(log_evidence - np.linalg.slogdet(A)[1])
    pm.Potential("likelihood", constant + log_posterior - pm.logp(prior, x).sum())
    return log_evidence, lambda rng, n: {"x": centre + sample(rng, n) @ A.T}, cdfs


def _standard(z):
    return pm.logp(pm.Normal.dist(), pm.Deterministic("z", z)).sum()


def _mixing(rng, size, condition):
    """A matrix that turns, stretches by up to ``condition``, turns again, and changes the units."""
    first, second = (np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(2))
    units = _log_uniform(rng, 0.03, 30, (size, 1))
    return units * (first * _log_uniform(rng, 1 / condition, 1, size)) @ second


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _data(value):
    return pm.Data(f"data_{len(pm.modelcontext(None).data_vars)}", value)


KINDS = {
    build.__name__: (build, sizes)
    for build, sizes in [
        (regression, (2, 9, 35)),
        (counts, (1, 4, 15)),
        (spikes, (2, 5, 12)),
        (centred, (4, 15, 60)),
        (not_centred, (5, 18, 70)),
        (rates, (3, 14, 90)),
        (walk, (6, 25, 80)),
        (classes, (3, 7, 13)),
        (skewed, (1, 4, 11)),
        (curved, (2, 4, 8)),
        (funnel, (2, 7, 20)),
        (heavy, (2, 6, 24)),
        (modes, (1, 3, 10)),
    ]
}
STRUCTURES = [(kind, size) for kind, (_, sizes) in KINDS.items() for size in sizes]
