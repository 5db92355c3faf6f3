"""A user's own ``logp`` stays usable. It is measured where that is cheap, or gets a warning."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes import _normalisation as normalisation
from twinbayes._normalisation.line_integrals import integrate

TIMES = np.array([0.5, 1.5, 0.1, 4.0])
COUNTS = np.array([0, 1, 4, 2])
LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def likelihood(logp, data=TIMES, *more, **options):
    """With a positive parameter, whose draws are near 2."""
    return lambda: pm.CustomDist(
        "y", pm.HalfNormal("a", initval=2), *more, logp=logp, observed=data, **options
    )


def prior(logp, **options):
    return lambda: pm.CustomDist("y", logp=logp, **options)


def kernel(x, sd):
    return -((x / sd) ** 2) / 2


def normal(x, sd):
    return kernel(x, sd) - pt.log(sd) - LOG_ROOT_TWO_PI


def poisson(k, rate):
    return k * pt.log(rate) - rate - pt.gammaln(k + 1)


def hurdle(x, rate):
    return pt.switch(pt.eq(x, 0), np.log(0.3), np.log(0.7) + pt.log(rate) - rate * x)


MANY = np.random.default_rng(0).normal(size=50_000)
RIGHT = {
    "normal": likelihood(normal),
    "summed": likelihood(lambda x, sd: normal(x, sd).sum()),
    "many rows": likelihood(normal, MANY),
    "large units": likelihood(lambda x, sd: normal(x - 1e12, 1e8 * sd), 1e12 + 1e8 * TIMES),
    "an outlier": likelihood(normal, np.append(TIMES, 500)),
    "a kink": likelihood(lambda x, b: -pt.abs(x - 1) / b - pt.log(2 * b)),
    "support left unsaid": likelihood(lambda x, rate: pt.log(rate) - rate * x),
    "counts as floats": likelihood(poisson, COUNTS),
    "counts": likelihood(poisson, COUNTS, dtype="int64"),
    "hurdle": likelihood(hurdle, np.append(TIMES, 0)),
    "survival": likelihood(
        lambda t, rate, died: died * pt.log(rate) - rate * t, TIMES, [1, 0, 1, 1]
    ),
    "a prior with poles": prior(lambda x: pm.logp(pm.Beta.dist(0.5, 0.5), x), initval=0.5),
    "support by transform": prior(
        lambda x: -x, transform=pm.distributions.transforms.log, initval=1
    ),
    "a maximum": lambda: pm.CustomDist("y", dist=lambda size: pm.Normal.dist(size=3).max()),
    "a component": lambda: pm.Mixture(
        "y", [0.5, 0.5], [pm.CustomDist.dist(2.0, logp=normal), pm.Normal.dist()]
    ),
}
WRONG = {
    "a dropped constant": (prior(lambda x: kernel(x, 1)), "2.507"),
    "a dropped scale": (likelihood(lambda x, sd: kernel(x, sd) - LOG_ROOT_TWO_PI), ""),
    "summed": (likelihood(lambda x, sd: (normal(x, sd) + 0.01).sum()), "1.01"),
    "many rows": (likelihood(lambda x, sd: normal(x, sd) - np.log(4), MANY), "0.25"),
    "a dropped factorial": (likelihood(lambda k, rate: k * pt.log(rate) - rate, COUNTS), ""),
    "a forgotten truncation": (
        prior(lambda x: pt.switch(x > 0, normal(x, 1), -np.inf), initval=1),
        "0.5",
    ),
    "improper": (
        prior(lambda x: -pt.log(x), transform=pm.distributions.transforms.log, initval=1),
        "",
    ),
    "a component": (
        lambda: pm.Mixture(
            "y", [0.5, 0.5], [pm.CustomDist.dist(1.0, logp=kernel), pm.Normal.dist()]
        ),
        "1.753",
    ),
}


@pytest.mark.parametrize("kind", RIGHT)
def test_a_normalised_density_is_measured_to_be(audit, kind):
    z = audit(RIGHT[kind])
    assert (z.value, z.reliable) == (0, True)
    assert ["of y is not one of PyMC's own. It integrates to 1" in x for x in z.warnings] == [True]


@pytest.mark.parametrize("kind", WRONG)
def test_a_missing_constant_is_flagged_by_name(audit, kind):
    fill, total = WRONG[kind]
    z = audit(fill)
    assert not z.reliable
    assert f"density of y integrates to {total}" in z.warnings[0]


def test_a_missing_constant_can_be_declared(audit):
    assert audit(WRONG["a dropped constant"][0], "y").warnings == ()
    assert audit(WRONG["summed"][0], "y").warnings == ()


def test_a_transform_that_cuts_it_is_corrected(audit):
    z = audit(prior(lambda x: normal(x, 1), transform=pm.distributions.transforms.log, initval=1))
    assert z.reliable
    assert z.value == pytest.approx(np.log(2), abs=1e-7)


def test_counts_in_a_float_variable_are_found_to_be_masses(audit):
    own = audit(RIGHT["counts as floats"])
    assert tb.log_bayes_factor(own, audit(lambda: pm.Poisson("y", 1, observed=COUNTS))).reliable
    with pytest.raises(tb.InputError, match="probability mass"):
        tb.log_bayes_factor(own, audit(lambda: pm.Normal("y", observed=COUNTS)))


def test_a_joint_density_is_taken_on_trust_until_it_is_measured(audit):
    with pm.Model() as model:
        pm.CustomDist(
            "y", pm.Data("sd", 1.0), logp=lambda x, sd: normal(x - pt.roll(x, 1), sd), shape=4
        )
    trusted = audit(model)
    assert trusted.reliable
    assert "of y is not one of PyMC's own, and is taken on trust" in trusted.warnings[0]
    normalisation.record(model, "y", 0.001, 0.001)
    assert audit(model).warnings == ()
    normalisation.record(model, "y", np.log(2), 0.001)
    assert not audit(model).reliable
    pm.set_data({"sd": 2.0}, model=model)
    assert audit(model).warnings == trusted.warnings


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(1e6, 1e-3),
        stats.cauchy(),
        stats.gamma(0.6),
        stats.laplace(),
        stats.uniform(2, 1e-5),
        stats.pareto(0.8),
        stats.lognorm(3),
    ],
)
def test_the_rule_is_within_its_stated_error(distribution):
    inside = distribution.ppf(np.linspace(0.01, 0.99, 25))
    masses = integrate(distribution.logpdf, inside, -np.inf, np.inf)
    assert np.all(np.abs(masses.log_mass) < 10 * (masses.error + masses.missed) + 1e-7)
    assert np.median(masses.error + masses.missed) < 1e-2
