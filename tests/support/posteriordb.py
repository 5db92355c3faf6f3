"""PyMC versions of eight posteriors of posteriordb (Magnusson and others 2025).

The data and Stan's percentiles are read from ``../shared/data/posteriordb``. Without that
folder each model gets simulated data of the same shape.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "posteriordb"
LEVELS = np.arange(1, 100) / 100
STAN_DRAWS = 10_000


class Posterior(NamedTuple):
    """``percentiles[name, index]`` holds Stan's at ``LEVELS``; empty if there are none."""

    model: pm.Model
    improper: tuple[str, ...]
    percentiles: dict[tuple[str, tuple[int, ...]], np.ndarray]


def load(name, *, simulated=False):
    """One of ``MODELS``, on its real data if they are at hand."""
    build, simulate = MODELS[name]
    path = FOLDER / f"{name}.json"
    if simulated or not path.exists():
        stored = {"data": simulate(np.random.default_rng(1))}
    else:
        stored = json.loads(path.read_text(encoding="utf-8"))
    with pm.Model() as model:
        build(**{key: np.asarray(value) for key, value in stored["data"].items()})
    flat = [rv.name for rv in model.free_RVs if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)]
    published = stored.get("percentiles", {})
    return Posterior(model, tuple(flat), {_element(k): np.array(x) for k, x in published.items()})


def _element(label):
    """Stan counts from 1."""
    name, *index = re.findall(r"\w+", label)
    return name, tuple(int(i) - 1 for i in index)


def eight_schools(y, sigma, **_):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    pm.Normal("y", pm.Normal("theta", mu, tau, shape=len(y)), sigma, observed=y)


def arma(y, **_):
    mu, sigma = pm.Normal("mu", 0, 10), pm.HalfCauchy("sigma", 2.5)
    phi, theta = pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
    autoregression = mu + phi * pt.concatenate([mu[None], y[:-1]])
    errors = pytensor.scan(
        lambda residual, last, theta: residual - theta * last,
        sequences=y - autoregression,
        outputs_info=np.float64(0),
        non_sequences=theta,
        return_updates=False,
    )
    pm.Normal("y", y - errors, sigma, observed=y)


def garch(y, sigma1, **_):
    mu, alpha0 = pm.Flat("mu"), pm.HalfFlat("alpha0")
    alpha1 = pm.Beta("alpha1", 1, 2)  # with the next line, uniform on the triangle
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    first = np.float64(sigma1**2)
    variances = pytensor.scan(
        lambda news, last, beta1: news + beta1 * last,
        sequences=alpha0 + alpha1 * (y[:-1] - mu) ** 2,
        outputs_info=first,
        non_sequences=beta1,
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([[first], variances])), observed=y)


def party_id(partyid7, real_ideo, race_adj, age_discrete, educ1, gender, income, **_):
    ages = [age_discrete == group for group in (2, 3, 4)]
    _flat_regression(partyid7, [real_ideo, race_adj, *ages, educ1, gender, income])


def earnings(earn, height, male, **_):
    _flat_regression(np.log(earn), [height, male, height * male])


def _flat_regression(y, columns):
    X = np.column_stack([np.ones(len(y)), *columns])
    pm.Normal("y", X @ pm.Flat("beta", shape=X.shape[1]), pm.HalfFlat("sigma"), observed=y)


def correlated(X, y, **_):
    beta = pm.Normal("beta", 0, 10, shape=X.shape[1])
    pm.Normal("y", X @ beta, pm.HalfNormal("sigma", 10), observed=y)


def hidden_markov(y, **_):
    """The states are summed out by the forward algorithm."""
    rows = [pm.Dirichlet(name, np.ones(2)) for name in ("theta1", "theta2")]
    positive_ordered = pm.distributions.transforms.Ordered(positive=True)
    mu = pm.Normal("mu", [3, 10], 1, default_transform=positive_ordered)
    emissions = pm.logp(pm.Normal.dist(mu, 1), y[:, None])
    forward = pytensor.scan(
        lambda emission, last, moves: emission + pt.logsumexp(last[:, None] + moves, axis=0),
        sequences=emissions[1:],
        outputs_info=emissions[0],
        non_sequences=pt.log(pt.stack(rows)),
        return_updates=False,
    )
    pm.Potential("likelihood", pt.logsumexp(forward[-1]))


def rats(rat, x, y, xbar, **_):
    """Centred varying intercepts and slopes. posteriordb has no reference draws of it.

    It starts from the pooled least-squares line; from 0, a chain of NUTS can stick in a funnel.
    """
    slopes, levels = [
        pm.Normal(
            name,
            pm.Normal(f"mu_{name}", 0, 100, initval=start),
            pm.HalfFlat(f"sigma_{name}"),
            shape=int(rat.max()),
        )[rat - 1]
        for name, start in zip(("beta", "alpha"), np.polyfit(x - xbar, y, 1), strict=True)
    ]
    pm.Normal("y", levels + slopes * (x - xbar), pm.HalfFlat("sigma_y"), observed=y)


def _simulate_schools(rng):
    sigma = rng.uniform(9, 18, 8)
    return {"y": rng.normal(rng.normal(5, 4, 8), sigma), "sigma": sigma}


def _simulate_arma(rng):
    errors, y = rng.normal(0, 0.2, 201), np.zeros(201)
    for t in range(1, 201):
        y[t] = 0.9 * y[t - 1] + 0.2 * errors[t - 1] + errors[t]
    return {"y": y[1:]}


def _simulate_garch(rng):
    y, variance = np.empty(200), 0.25
    for t in range(200):
        y[t] = rng.normal(5, np.sqrt(variance))
        variance = 1.5 + 0.5 * (y[t] - 5) ** 2 + 0.3 * variance
    return {"y": y, "sigma1": 0.5}


def _simulate_party_id(rng):
    levels = {"real_ideo": 7, "race_adj": 2, "age_discrete": 4, "educ1": 4, "gender": 2}
    data = {name: rng.integers(1, most + 1, 476) for name, most in (levels | {"income": 5}).items()}
    return data | {"partyid7": rng.normal(1 + 0.7 * data["real_ideo"], 1.8).round().clip(1, 7)}


def _simulate_earnings(rng):
    male = rng.integers(0, 2, 1192)
    height = rng.normal(64 + 6 * male, 2.7)
    earn = rng.lognormal(8 + 0.02 * height + 0.4 * male, 0.9)
    return {"earn": earn, "height": height, "male": male}


def _simulate_correlated(rng):
    X = 200 * (2 * rng.standard_normal((100, 1)) + rng.standard_normal((100, 5)))
    return {"X": X, "y": rng.normal(X.sum(axis=1))}


def _simulate_hidden_markov(rng):
    states = [0]
    for _ in range(99):
        states.append(int(rng.random() < (0.3, 0.9)[states[-1]]))
    return {"y": rng.normal(np.take([3, 9], states))}


def _simulate_rats(rng):
    rat, x = np.tile(np.arange(30), 5), np.repeat([8, 15, 22, 29, 36], 30)
    y = rng.normal(rng.normal(240, 14, 30)[rat] + rng.normal(6, 0.5, 30)[rat] * (x - 22), 6)
    return {"rat": rat + 1, "x": x, "y": y, "xbar": 22}


MODELS = {
    "eight_schools": (eight_schools, _simulate_schools),
    "arma": (arma, _simulate_arma),
    "garch": (garch, _simulate_garch),
    "party_id": (party_id, _simulate_party_id),
    "earnings": (earnings, _simulate_earnings),
    "correlated": (correlated, _simulate_correlated),
    "hidden_markov": (hidden_markov, _simulate_hidden_markov),
    "rats": (rats, _simulate_rats),
}
