"""Well-known real posteriors of the size that people fit, as a PyMC user would write them.

Their data are read from ``../shared/data``; ``load`` raises ``FileNotFoundError`` without it.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

FOLDER = Path(__file__).parents[3] / "shared" / "data"

# From quadrature, but for the pines (the mean of 1,000 runs of controlled SMC, by Heng and others
# 2020) and item response (two runs of other estimators). Each has its uncertainty beside it.
LOG_EVIDENCES = {
    "roaches": (-5346.7275, 1e-4),
    "roaches_overdispersed": (-888.5085, 1e-4),
    "toenail": (-642.034, 1e-3),
    "lsat": (-2508.643, 1e-3),
    "item_response": (-942.9, 0.1),
    "pines": (-375.659, 0.005),
}


def load(name):
    """The model, and the keywords that declare its flat priors."""
    with pm.Model() as model:
        declared = MODELS[name]()
    return model, declared or {}


def _table(name):
    return pd.read_csv(FOLDER / "classic" / f"{name}.csv")


def _arrays(name):
    stored = json.loads((FOLDER / "posteriordb" / f"{name}.json").read_text(encoding="utf-8"))
    return {key: np.asarray(value) for key, value in stored["data"].items()}


def _effects(name, labels, width):
    codes, levels = pd.factorize(labels)
    return (pm.HalfNormal(f"{name}_sd", width) * pm.Normal(name, shape=len(levels)))[codes]


def reading_times():
    table = _table("reading_times")
    kind = np.where(table["type"] == "obj-ext", 0.5, -0.5)
    mean = pm.Normal("intercept", 6, 1) + pm.Normal("effect", 0, 0.1) * kind
    for name in ("subj", "item"):
        codes, levels = pd.factorize(table[name])
        sds = pm.HalfNormal.dist(0.5, shape=2)
        root = pm.LKJCholeskyCov(f"{name}_cov", n=2, eta=2, sd_dist=sds, store_in_trace=False)[0]
        effects = (root @ pm.Normal(name, shape=(2, len(levels)))).T
        mean += effects[codes, 0] + effects[codes, 1] * kind
    pm.Normal("log_rt", mean, pm.HalfNormal("sigma", 1), observed=np.log(table["rt"]))


def item_response():
    y = _arrays("item_response")["y"]
    scales = [pm.HalfCauchy(f"{name}_sd", 2) for name in ("theta", "a", "b")]
    theta = pm.Normal("theta", 0, scales[0], shape=y.shape[1])
    a = pm.LogNormal("a", 0, scales[1], shape=len(y))
    b = pm.Normal("b", pm.Normal("mu", 0, 5), scales[2], shape=len(y))
    pm.Bernoulli("y", logit_p=a[:, None] * (theta - b[:, None]), observed=y)


def motorcycle():
    data = _arrays("motorcycle")

    def smooth(name, basis, frequencies):
        sd = pm.HalfStudentT(f"{name}_sd", nu=3, sigma=36)
        length = pm.InverseGamma(f"{name}_length", 1.124909, 0.0177)
        spectrum = sd * (2 * np.pi) ** 0.25 * pt.sqrt(length)
        spectrum *= pt.exp(-(length**2) * frequencies.ravel() ** 2 / 4)
        return basis @ (spectrum * pm.Normal(name, shape=basis.shape[1]))

    mean = pm.StudentT("a", nu=3, mu=-13, sigma=36) + smooth("f", data["Xgp_1"], data["slambda_1"])
    log_sd = pm.StudentT("b", nu=3, mu=0, sigma=10)
    log_sd += smooth("g", data["Xgp_sigma_1"], data["slambda_sigma_1"])
    pm.Normal("y", mean, pt.exp(log_sd), observed=data["Y"])


def toenail():
    table = _table("toenail")
    drug, time = table["terbinafine"], table["time"]
    design = np.column_stack([np.ones(len(table)), drug, time, drug * time])
    logits = design @ pm.Normal("beta", 0, 5, shape=4) + _effects("patient", table["patient"], 5)
    pm.Bernoulli("severe", logit_p=logits, observed=table["severe"])


def verbal_aggression():
    table = _table("verbal_aggression")
    design = np.column_stack([np.ones(len(table)), (table["anger"] - 20) / 5, table["male"]])
    logits = design @ pm.Normal("beta", 0, 2, shape=3)
    logits += _effects("person", table["person"], 2) + _effects("item", table["item"], 2)
    pm.Bernoulli("yes", logit_p=logits, observed=table["yes"])


def pines():
    table = _table("pines")
    counts = np.histogram2d(table["x"], table["y"], 30, [[0, 1], [0, 1]])[0].ravel()
    places = np.indices((30, 30)).reshape(2, -1).T / 30
    covariance = 1.91 * np.exp(-33 * np.linalg.norm(places[:, None] - places, axis=2))
    f = np.log(126) - 0.955 + np.linalg.cholesky(covariance) @ pm.Normal("z", shape=900)
    pm.Poisson("counts", pt.exp(f) / 900, observed=counts)


def lsat():
    right = _arrays("lsat")["r"]
    theta, beta = pm.Normal("theta", shape=len(right)), pm.HalfNormal("beta", 100)
    logits = beta * theta[:, None] - pm.Normal("alpha", 0, 100, shape=right.shape[1])
    pm.Bernoulli("r", logit_p=logits, observed=right)


def traffic_accidents():
    data = _arrays("traffic_accidents")
    size, first, second = len(data["y"]), data["node1"] - 1, data["node2"] - 1
    phi, rho = pm.Flat("phi", shape=size), pm.Beta("rho", 0.5, 0.5)
    sum_to_zero = pm.logp(pm.Normal.dist(0, 0.001 * size), phi.sum())
    pm.Potential("icar", sum_to_zero - ((phi[first] - phi[second]) ** 2).sum() / 2)
    mixed = pt.sqrt(1 - rho) * pm.Normal("theta", shape=size)
    mixed += pt.sqrt(rho / data["scaling_factor"]) * phi
    log_risk = pm.Normal("beta0") + pm.HalfNormal("sigma", 1) * mixed
    pm.Poisson("y", data["E"] * pt.exp(log_risk), observed=data["y"])
    return {"improper": ["phi", "icar"], "potentials": {"icar": "prior"}}


def lecture_ratings():
    table = _table("lecture_ratings")
    mean = pm.Normal("mean", 3, 2) + pm.Normal("service") * table["service"].to_numpy()
    mean += _effects("student", table["student"], 1) + _effects("lecturer", table["lecturer"], 1)
    pm.Normal("rating", mean, pm.HalfNormal("sigma", 2), observed=table["rating"])


def roaches(overdispersed=False):
    table = _table("roaches")
    design = np.column_stack([np.sqrt(table["roach1"]), table["treatment"], table["senior"]])
    log_mean = pm.Normal("intercept", 0, 5) + design @ pm.Normal("beta", 0, 2.5, shape=3)
    if overdispersed:
        log_mean += _effects("row", np.arange(len(table)), 2)
    pm.Poisson("y", table["exposure2"].to_numpy() * pt.exp(log_mean), observed=table["y"])


def roaches_overdispersed():
    roaches(overdispersed=True)


MODELS = {
    build.__name__: build
    for build in (
        reading_times,
        item_response,
        motorcycle,
        toenail,
        verbal_aggression,
        pines,
        lsat,
        traffic_accidents,
        lecture_ratings,
        roaches,
        roaches_overdispersed,
    )
}
