"""A user's own ``logp`` stays usable. It is measured, or else flagged."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import twinbayes as tb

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
    "a dropped constant": (prior(lambda x: kernel(x, 1)), "2.5066"),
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


def summed(constant):
    def logp(y, mu):
        return constant - 0.5 * ((y - mu) ** 2).sum()

    return lambda: pm.CustomDist(
        "y", pm.Normal("mu") * np.ones(3), logp=logp, signature="(n)->(n)", observed=[0.2, 0.9, 0.4]
    )


@pytest.mark.slow
def test_a_joint_density_is_measured(audit):
    right = audit(summed(-3 * LOG_ROOT_TWO_PI))
    assert (right.reliable, right.data.measure.dimension) == (True, 3)
    z = audit(summed(0))
    assert not z.reliable
    assert "density of y integrates to 15.7" in z.warnings[0]


def test_what_is_too_large_to_measure_is_flagged(audit):
    z = audit(likelihood(lambda x, sd: normal(x - pt.roll(x, 1), sd), MANY[:2000]))
    assert not z.reliable
    assert "could not be shown to integrate to 1: it is too large" in z.warnings[0]


def test_a_slip_in_one_row_of_many_is_found_in_a_closure(audit):
    rare = np.arange(len(MANY)) == 31_337
    assert not audit(likelihood(lambda x, sd: normal(x, sd) + rare, MANY)).reliable


@pytest.mark.parametrize(("rows", "reliable"), [(10, True), (10_000, False)])
def test_a_constant_typed_to_four_decimals_counts_for_every_row(audit, rows, reliable):
    z = audit(likelihood(lambda x, sd: kernel(x, sd) - pt.log(sd) - 0.9189, MANY[:rows]))
    assert z.reliable == reliable
    assert not reliable or z.se == pytest.approx(rows * (LOG_ROOT_TWO_PI - 0.9189), rel=0.01)


EXITS = np.array([2, 3.5, 1.2, 4, 4, 2.7])
EVENTS, ENTRIES = np.array([1, 1, 1, 0, 0, 1]), np.array([0.5, 1, 0, 2, 0.3, 1.5])
DELAYED = {
    "exponential": lambda t, r: EVENTS * pt.log(r) - r * (t - ENTRIES),
    "Weibull": lambda t, r: EVENTS * pt.log(2 * r * t) - r * t**2 + r * pt.square(ENTRIES),
}


def followed(logp):
    with pm.Model() as model:
        pm.CustomDist("t", pm.Gamma("r", 2, 4), logp=logp, observed=EXITS)
    return model


@pytest.mark.slow
@pytest.mark.parametrize("kind", DELAYED)
def test_survival_with_delayed_entry_is_measured_from_the_entry(audit, kind):
    model = followed(DELAYED[kind])
    assert audit(model).reliable
    assert tb.audit(model, 1, level=1e-4).verdict == "inconclusive"
    assert not audit(followed(lambda t, r: DELAYED[kind](t, r) + 0.01 * EVENTS)).reliable


@pytest.mark.slow
def test_the_evidence_of_survival_with_delayed_entry():
    z = tb.quadrature(followed(DELAYED["exponential"])).log_evidence
    truth = np.log(4**2 * 120) - 6 * np.log(4 + (EXITS - ENTRIES).sum())  # −9.1128
    assert (z.value, z.reliable) == (pytest.approx(truth), True)


def test_censoring_by_hand_has_the_measure_of_pm_censored(audit):
    limits = np.where([1, 0, 1, 1], np.inf, TIMES)
    built_in = audit(lambda: pm.Censored("y", pm.Exponential.dist(2), None, limits, observed=TIMES))
    assert audit(RIGHT["survival"]).data == built_in.data


def with_weights(weights):
    return likelihood(lambda k, rate: np.array(weights) * poisson(k, rate), COUNTS, dtype="int64")


def test_whole_weights_are_repeated_rows(audit):
    z = audit(with_weights([3, 0, 1, 2]))
    repeated = audit(lambda: pm.Poisson("y", 1, observed=COUNTS.repeat([3, 0, 1, 2])))
    assert tb.log_bayes_factor(z, repeated).reliable
    with pytest.raises(tb.InputError, match="different observed data"):
        tb.log_bayes_factor(z, audit(lambda: pm.Poisson("y", 1, observed=COUNTS)))


def test_other_weights_are_flagged_by_name(audit):
    z = audit(with_weights([0.5, 1, 1.5, 1]))
    assert not z.reliable
    assert "y has weights that are not whole numbers" in z.warnings[0]


@pytest.mark.slow
def test_bambis_frequency_weights():
    import bambi
    import pandas as pd

    data = pd.DataFrame({"x": range(6), "y": [1, 0, 3, 2, 6, 9], "w": [3, 1, 2, 4, 1, 2]})
    priors = {
        "Intercept": bambi.Prior("Normal", mu=0, sigma=2),
        "x": bambi.Prior("Normal", mu=0, sigma=1),
    }
    model = bambi.Model("weighted(y, w) ~ x", data, family="poisson", priors=priors)
    a, b = np.linspace(-2, 3, 401)[:, None], np.linspace(-1, 2, 401)
    rates = np.exp(a[..., None] + b[:, None] * (data.x - data.x.mean()).to_numpy())
    joint = stats.poisson.logpmf(data.y, rates) @ data.w.to_numpy()
    joint += stats.norm.logpdf(a, 0, 2) + stats.norm.logpdf(b)
    z = tb.log_evidence(model, seed=1)
    assert z.reliable, z.warnings
    assert abs(z.value - np.log(np.exp(joint).sum() * 15 / 400**2)) < 4.5 * z.se + 1e-9
    assert tb.audit(model, 1, level=1e-4).verdict == "pass"
