"""Priors that do not integrate to 1 are corrected, refused or flagged; others are left alone."""

import math

import mpmath
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from pymc.distributions.transforms import Interval
from scipy import integrate, stats

import twinbayes as tb


def derived(function, name="x", **options):
    return pm.CustomDist(name, dist=lambda size: function(pm.Normal.dist(size=size)), **options)


def flat_inside(name=None):
    def dist(size):
        return 2 * pm.Flat.dist(size=size)

    return pm.CustomDist(name, dist=dist) if name else pm.CustomDist.dist(dist=dist)


IMPROPER = {
    "derived": lambda: flat_inside("x"),
    "two deep": lambda: pm.Mixture("x", [0.5, 0.5], [flat_inside(), pm.Normal.dist()]),
    "start": lambda: pm.AR("x", [0.5], init_dist=pm.Flat.dist(), steps=3),
    "scales": lambda: pm.LKJCholeskyCov("x", n=2, eta=1, sd_dist=pm.HalfFlat.dist()),
    "truncated": lambda: pm.Truncated("x", pm.Flat.dist(), lower=0),
}
POINT_MASSES = {
    "clip": lambda: derived(lambda z: pt.clip(z, 0, np.inf)),
    "maximum": lambda: derived(lambda z: pt.maximum(z, 0)),
    "moved minimum": lambda: derived(lambda z: 1 + pt.exp(pt.minimum(z, 0))),
    "round": lambda: derived(pt.round),
    "floor": lambda: derived(pt.floor),
    "switch": lambda: derived(lambda z: pt.switch(np.array([True, False]), z, 0.0), shape=2),
    "constant element": lambda: derived(lambda z: pt.stack([z, 1.0])),
    "count as a float": lambda: pm.CustomDist(
        "x", dist=lambda size: pm.Poisson.dist(2, size=size).astype(float)
    ),
    "counts as steps": lambda: pm.RandomWalk(
        "x", init_dist=pm.Normal.dist(), innovation_dist=pm.Poisson.dist(2), steps=3
    ),
    "hurdle": lambda: pm.HurdleLogNormal("x", 0.5, 0, 1),
}


@pytest.mark.parametrize("kind", IMPROPER)
def test_a_flat_prior_inside_another_is_refused(audit, kind):
    with pytest.raises(tb.InputError, match="prior of x is improper"):
        audit(IMPROPER[kind])


def test_it_can_be_declared(audit):
    z = audit(IMPROPER["derived"], "x")
    assert (z.reliable, z.improper, z.warnings) == (True, ("x",), ())


@pytest.mark.parametrize("kind", POINT_MASSES)
def test_a_point_mass_in_a_continuous_prior_is_refused(audit, kind):
    with pytest.raises(tb.InputError, match="prior of x has a point mass"):
        audit(POINT_MASSES[kind])


def gamma_above(shape, rate, low):
    return float(mpmath.log(mpmath.gammainc(shape, rate * low, regularized=True)))


def cut(distribution, *parameters, low=None, high=None, **options):
    return lambda: distribution("x", *parameters, default_transform=Interval(low, high), **options)


def rising_normals(means):
    x, running = np.linspace(-12, 12, 24_001), 1.0
    for mean in means:
        running = integrate.cumulative_simpson(running * stats.norm.pdf(x, mean), x=x, initial=0)
    return math.log(running[-1])


RATES = np.linspace(0.5, 4, 40)
CUTS = {
    "nearly all, near 0": (cut(pm.Gamma, 0.001, 0.001, low=1e-4), gamma_above(0.001, 0.001, 1e-4)),
    "far tail": (cut(pm.Gamma, 2, 1, low=60, initval=61), gamma_above(2, 1, 60)),
    "beyond underflow": (cut(pm.Normal, low=40, initval=40.02), stats.norm.logsf(40)),
    "far from the draws": (cut(pm.Cauchy, 0, 1e9, low=-1e8), stats.cauchy.logsf(-0.1)),
    "both ends": (
        cut(pm.Beta, 0.01, 0.01, low=1e-9, high=1 - 1e-9, shape=2),
        2 * math.log(1 - 2 * stats.beta.cdf(1e-9, 0.01, 0.01)),
    ),
    "no CDF": (cut(pm.VonMises, 0, 2, low=-1, high=1), math.log(2 * stats.vonmises.cdf(1, 2) - 1)),
    "after the default": (
        lambda: pm.Exponential("x", 1, transform=Interval(0, None), initval=2),
        -1,
    ),
    "circle": (
        lambda: pm.Normal("x", 0, 3, transform=transforms.circular),
        math.log(2 * stats.norm.cdf(np.pi / 3) - 1),
    ),
    "derived": (
        lambda: derived(lambda z: 1 + z, transform=transforms.log),
        stats.norm.logcdf(1),
    ),
    "ordered and bounded": (
        lambda: pm.Gamma(
            "x",
            0.001,
            0.001,
            default_transform=Interval(1e-4, None),
            transform=transforms.ordered,
            initval=[1, 2],
            shape=2,
        ),
        2 * gamma_above(0.001, 0.001, 1e-4) - math.log(2),
    ),
    "ordered rows": (
        lambda: pm.HalfNormal(
            "x",
            pm.HalfNormal("s"),
            shape=(2, 3),
            transform=transforms.ordered,
            initval=[[1, 2, 3]] * 2,
        ),
        -2 * math.log(6),
    ),
    # The least of independent exponentials is each with a probability in proportion to its rate.
    "40 ordered, all different": (
        lambda: pm.Exponential("x", RATES, transform=transforms.ordered, initval=RATES),
        np.log(RATES / RATES[::-1].cumsum()[::-1]).sum(),
    ),
    "falling, about a parent": (
        lambda: pm.Normal(
            "x",
            pm.Normal("shift") + np.array([0, 3]),
            transform=transforms.Ordered(ascending=False),
            initval=[2, 1],
        ),
        stats.norm.logcdf(-3 / 2**0.5),
    ),
    "ten thresholds": (
        lambda: pm.Normal("x", np.linspace(-2, 2, 10), transform=transforms.ordered),
        rising_normals(np.linspace(-2, 2, 10)),
    ),
    "signed scales": (
        lambda: pm.LKJCholeskyCov("x", n=3, eta=2, sd_dist=pm.Normal.dist(1, 2)),
        3 * stats.norm.logcdf(0.5),
    ),
}


@pytest.mark.parametrize("kind", CUTS)
def test_a_constant_cut_is_divided_out(audit, kind):
    fill, log_mass = CUTS[kind]
    z = audit(fill)
    assert z.reliable
    assert z.se < 1e-4
    assert (
        z.diagnostics["log_prior_mass"] == -z.value == pytest.approx(log_mass, abs=4 * z.se + 1e-8)
    )
    assert ["prior of x was renormalised" in text for text in z.warnings] == [True]


class Square(transforms.Transform):
    name, ndim_supp = "square", 0

    def forward(self, value, *_):
        return pt.sqrt(value)

    def backward(self, value, *_):
        return value**2

    def log_jac_det(self, value, *_):
        return pt.log(2 * pt.abs(value))


class Scale(transforms.Transform):
    name = "scale"

    def __init__(self, log_jacobian):
        self.log_jacobian = log_jacobian

    def forward(self, value, *_):
        return value / 3

    def backward(self, value, *_):
        return 3 * value

    def log_jac_det(self, value, *_):
        return pt.full_like(value, self.log_jacobian)


class Walk(transforms.Transform):
    name, ndim_supp = "walk", 1

    def forward(self, value, *_):
        return pt.concatenate([value[:1], pt.diff(value)])

    def backward(self, value, *_):
        return value.cumsum()

    def log_jac_det(self, value, *_):
        return pt.zeros(())


class Ratios(transforms.Transform):
    name, ndim_supp = "ratios", 1

    def __init__(self, slip):
        self.slip = slip

    def forward(self, value, *_):
        return pt.log(value[:-1] / value[-1])

    def backward(self, value, *_):
        return pt.special.softmax(pt.concatenate([value, [0.0]]), axis=-1)

    def log_jac_det(self, value, *_):
        return pt.log(self.backward(value)).sum() + self.slip


def moving_cut():
    def dist(mean, size):
        return mean + pm.Normal.dist(size=size)

    pm.CustomDist("x", pm.Normal("mean"), dist=dist, transform=transforms.log, initval=1)


FLAGGED = {
    "a cut that a parent moves": moving_cut,
    "a simplex left untransformed": lambda: pm.Dirichlet("x", np.ones(3), default_transform=None),
    "zero-sum components": lambda: pm.Mixture(
        "x", [0.5, 0.5], [pm.ZeroSumNormal.dist(s, shape=3) for s in (1, 2)]
    ),
    "the log of a normal": lambda: derived(pt.log, initval=0),
    "the arctangent of a normal": lambda: derived(pt.arctan),
    "two to one": lambda: pm.Exponential("x", 1, default_transform=Square()),
    "a wrong Jacobian on many values": lambda: pm.Normal("x", shape=5000, transform=Scale(0.0)),
    "too many coupled values": lambda: pm.Normal("x", shape=1001, transform=Walk()),
    "a wrong Jacobian on a simplex": lambda: pm.Dirichlet(
        "x", np.ones(3), default_transform=Ratios(math.log(3) / 2)
    ),
    "an order whose mass a parent moves": lambda: pm.Normal(
        "x", [0, 1], pm.HalfNormal("s"), transform=transforms.ordered
    ),
    "a wrong Jacobian": lambda: pm.Normal("x", transform=Scale(0.0)),
}


@pytest.mark.parametrize("kind", FLAGGED)
def test_what_cannot_be_corrected_is_flagged_by_name(audit, kind):
    z = audit(FLAGGED[kind])
    assert not z.reliable
    assert " of x " in z.warnings[0]


def scanned():
    def dist(rho, size):
        def step(previous, rng, rho):
            rng, x = pm.Normal.dist(rho * previous, rng=rng, return_next_rng=True)
            return x, rng

        outputs = [pt.zeros(()), pt.random.shared_rng(seed=0)]
        return pytensor.scan(
            step, outputs_info=outputs, non_sequences=[rho], n_steps=3, return_updates=False
        )[0]

    pm.CustomDist("x", pm.Uniform("rho"), dist=dist, initval=np.zeros(3))


RIGHT = {
    "bounds that cut nothing": cut(pm.Uniform, 0, 1, low=-1, high=2),
    "no transform": lambda: pm.Gamma("x", 2, 1, default_transform=None),
    "a transform of one's own": lambda: pm.Normal("x", shape=2, transform=Scale(math.log(3))),
    "one on many values": lambda: pm.Normal("x", shape=5000, transform=Scale(math.log(3))),
    "one that couples them": lambda: pm.Normal("x", shape=300, transform=Walk()),
    "one on a simplex": lambda: pm.Dirichlet("x", np.ones(3), default_transform=Ratios(0)),
    "logit-normal": lambda: pm.LogitNormal("x", pm.Normal("mean"), 1),
    "derived": lambda: derived(lambda z: 1 + pt.exp(2 * z), transform=Interval(1, None)),
    "a flat parent's child": lambda: pm.Normal("x", pm.Flat("flat")),
    "a scan": scanned,
    "truncated": lambda: pm.Truncated("x", pm.Gamma.dist(2, pm.HalfNormal("rate")), lower=1),
    "simplex components": lambda: pm.Mixture(
        "x", [0.5, 0.5], pm.Dirichlet.dist([[1, 2, 3], [3, 2, 1]])
    ),
    "bounded components": lambda: pm.Mixture(
        "x", [0.5, 0.5], [pm.TruncatedNormal.dist(m, lower=0) for m in (0, 1)]
    ),
    "bounded scales": lambda: pm.LKJCholeskyCov("x", n=2, eta=2, sd_dist=pm.Uniform.dist(0, 3)),
    "a matrix of one element": lambda: pm.Wishart("x", 3, np.eye(1)),
    "correlations": lambda: pm.LKJCorr("x", n=3, eta=2),
    "imputed": lambda: pm.MvNormal("x", np.zeros(2), np.eye(2), observed=[[1, np.nan], [0, 1]]),
    "a count with a spike": lambda: pm.ZeroInflatedPoisson("x", 0.5, 3),
}


@pytest.mark.parametrize("kind", RIGHT)
def test_a_proper_prior_is_left_alone(audit, kind):
    z = audit(RIGHT[kind], ["flat"] if "flat" in kind else [])
    assert (z.value, z.reliable, z.warnings) == (0, True, ())


@pytest.mark.slow
def test_an_order_on_dependent_values_is_integrated(audit):
    z = audit(lambda: pm.MvNormal("x", [0, 1], [[1, 0.5], [0.5, 1]], transform=transforms.ordered))
    assert z.reliable
    assert abs(z.value + stats.norm.logcdf(1)) < 4.5 * z.se < 0.01


def test_a_latent_series_with_the_default_start_gets_a_note(audit):
    z = audit(lambda: pm.GaussianRandomWalk("x", steps=3))
    assert z.reliable
    assert "x starts from N(0, 100)" in z.warnings[0]


def test_flat_priors_cancel_only_over_the_same_space(audit):
    def flat(kind, size):
        return audit(lambda: pm.Normal("y", kind("beta", shape=size).sum(), observed=1.0), "beta")

    assert tb.log_bayes_factor(flat(pm.Flat, 2), flat(pm.Flat, (2, 1))).reliable
    with pytest.raises(tb.InputError, match="beta is over 2 values in first and 1 in second"):
        tb.log_bayes_factor(flat(pm.Flat, 2), flat(pm.Flat, 1))
    with pytest.raises(tb.InputError, match="bounded or ordered in only one"):
        tb.rank_models({"free": flat(pm.Flat, 1), "positive": flat(pm.HalfFlat, 1)})
