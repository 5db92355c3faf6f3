"""Slips in a distribution of one's own, each beside the model as it should have been written.

Every function takes ``slip``, and builds the right model if that is false. The first nine are of
exponential waiting times with an unknown rate, as are the samplers, so one twin judges them all.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.graph import Apply, Op
from scipy import special, stats

import twinbayes as tb

WAITS = np.array([0.42, 1.31, 0.18, 0.77, 2.05, 0.09, 0.64, 1.12])
PRIOR = (6.0, 6.0)  # the rate's Gamma shape and rate


def exponential_logp(x, rate):
    return pt.switch(x >= 0, pt.log(rate) - rate * x, -np.inf)


def exponential_random(rate, rng=None, size=None):
    return rng.exponential(1 / rate, size)


def waits(logp=exponential_logp, random=exponential_random, logcdf=None, **prior):
    with pm.Model() as model:
        rate = pm.Gamma("rate", *PRIOR, **prior)
        pm.CustomDist("waits", rate, logp=logp, random=random, logcdf=logcdf, observed=WAITS)
    return model


def constant_of_a_hundredth(slip):
    return waits(lambda x, rate: exponential_logp(x, rate) + 0.01 * slip)


def normaliser_left_out(slip):
    return waits(lambda x, rate: exponential_logp(x, rate) - pt.log(rate) * int(slip))


def generator_too_wide(slip):
    return waits(random=lambda rate, rng, size: rng.exponential((1 + 0.05 * slip) / rate, size))


def generator_takes_rate_for_scale(slip):
    return waits(random=lambda rate, rng, size: rng.exponential(rate if slip else 1 / rate, size))


def survival_for_cdf(slip):
    return waits(logcdf=lambda x, rate: -rate * x if slip else pt.log1mexp(-rate * x))


class Square(transforms.Transform):
    """rate = exp(2y), whose slope is 2 exp(2y)."""

    name, ndim_supp = "square", 0

    def __init__(self, jacobian=1, inverse=0.5):
        self.jacobian, self.inverse = jacobian, inverse

    def forward(self, value, *inputs):
        return self.inverse * pt.log(value)

    def backward(self, value, *inputs):
        return pt.exp(2 * value)

    def log_jac_det(self, value, *inputs):
        return self.jacobian * (np.log(2) + 2 * value)


def transform_without_jacobian(slip):
    return waits(default_transform=Square(jacobian=0 if slip else 1))


def transform_does_not_invert(slip):
    return waits(default_transform=Square(inverse=1 if slip else 0.5))


def transform_cuts_the_prior(slip):
    return waits(default_transform=transforms.Interval(0.7 if slip else 0, None))


class Log(Op):
    """A logarithm with a derivative written by hand."""

    __props__ = ("factor",)

    def __init__(self, factor):
        self.factor = factor

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(np.log(inputs[0]))

    def pullback(self, inputs, outputs, cotangents):
        return [self.factor * cotangents[0] / inputs[0]]


def wrong_gradient(slip):
    log = Log(1.1 if slip else 1.0)
    return waits(lambda x, rate: pt.switch(x >= 0, log(rate) - rate * x, -np.inf))


def truncation_not_renormalised(slip):
    def logp(x, rate):
        kept = 0 if slip else pt.log1mexp(-3 * rate)
        return pt.switch(x <= 3, exponential_logp(x, rate) - kept, -np.inf)

    return waits(logp, lambda r, rng, size: -np.log1p(np.expm1(-3 * r) * rng.random(size)) / r)


def change_of_variable_without_jacobian(slip):
    """The log of a wait is normal."""

    def logp(x, rate):
        of_log = pm.logp(pm.Normal.dist(-pt.log(rate), 1), pt.log(x))
        return pt.switch(x > 0, of_log - (0 if slip else pt.log(x)), -np.inf)

    return waits(logp, lambda rate, rng, size: rng.lognormal(-np.log(rate), 1, size))


def hurdle_without_its_weight(slip):
    def logp(x, rate):
        positive = exponential_logp(x, rate) + (0 if slip else np.log(0.9))
        return pt.switch(pt.eq(x, 0), np.log(0.1), positive)

    return waits(logp, lambda r, rng, size: rng.exponential(1 / r, size) * (rng.random(size) < 0.9))


def counts_off_by_one(slip):
    """NumPy's geometric counts the trials, and this density the failures."""
    with pm.Model() as model:
        pm.CustomDist(
            "failures",
            pm.Beta("p", 4, 6),
            logp=lambda k, p: pt.switch(k >= 0, pt.log(p) + k * pt.log1p(-p), -np.inf),
            random=lambda p, rng, size: rng.geometric(p, size) - (not slip),
            dtype="int64",
            observed=[1, 0, 4, 2, 2, 0],
        )
    return model


def cholesky_factor_transposed(slip):
    root = np.linalg.cholesky([[1.0, 0.6], [0.6, 1.0]])
    with pm.Model() as model:
        pm.CustomDist(
            "pairs",
            pm.Normal("mu", shape=2),
            logp=lambda x, mu: pm.logp(pm.MvNormal.dist(mu, chol=root), x),
            random=lambda mu, rng, size: (
                mu + rng.normal(size=(*(size or ()), 2)) @ (root if slip else root.T)
            ),
            signature="(n)->(n)",
            observed=WAITS.reshape(4, 2),
        )
    return model


SLIPS = {
    build.__name__.replace("_", " "): build
    for build in (
        constant_of_a_hundredth,
        normaliser_left_out,
        generator_too_wide,
        generator_takes_rate_for_scale,
        survival_for_cdf,
        transform_without_jacobian,
        transform_does_not_invert,
        transform_cuts_the_prior,
        wrong_gradient,
        truncation_not_renormalised,
        change_of_variable_without_jacobian,
        hurdle_without_its_weight,
        counts_off_by_one,
        cholesky_factor_transposed,
    )
}
WITH_A_TWIN = list(SLIPS)[:9]


def twin():
    shape, rate = PRIOR[0] + len(WAITS), PRIOR[1] + WAITS.sum()
    posterior = stats.gamma(shape, scale=1 / rate)
    log_evidence = special.gammaln(shape) - shape * np.log(rate)
    log_evidence -= special.gammaln(PRIOR[0]) - PRIOR[0] * np.log(PRIOR[1])
    reference = tb.Reference(
        {"rate": posterior},
        tb.Estimate(log_evidence),
        log_density=lambda x: posterior.logpdf(x["rate"]),
        sample=lambda size, rng: {"rate": posterior.rvs(size, rng)},
    )
    return tb.Case("waits", waits, lambda: reference)


def conjugate(model, seed, weight=1.0):
    """Exact draws, if each wait has the weight 1."""
    data = np.asarray(pm.pytensorf.extract_obs_data(model.rvs_to_values[model["waits"]]))
    shape, rate = PRIOR[0] + weight * len(data), PRIOR[1] + weight * data.sum()
    return {"rate": np.random.default_rng(seed).gamma(shape, 1 / rate, (4, 500))}


def returns_the_prior(model, seed):
    return conjugate(model, seed, weight=0)


def returns_a_narrow_approximation(model, seed):
    """The right mean, and 0.6 of the right sd."""
    draws = conjugate(model, seed)["rate"]
    return {"rate": draws.mean() + 0.6 * (draws - draws.mean())}


SAMPLER_SLIPS = {
    f"sampler {sampler.__name__.replace('_', ' ')}": sampler
    for sampler in (returns_the_prior, returns_a_narrow_approximation)
}
