"""Random small models of known evidence, under changes of units, parametrisation and dtype.

Each form of a model takes its numbers through ``pm.Data``, so it is compiled once for all seeds.
"""

import numpy as np
import pymc as pm
import pytest
from pymc.distributions import transforms
from scipy import special, stats

import twinbayes as tb

SEEDS = range(5)
SHAPE = (4, 500)
ROWS = 6
LIMIT = stats.t(31).isf(1e-4 / 2 / len(SEEDS))


def assert_evidence(model, draws, truth):
    z = tb.log_evidence(model, draws, seed=1, target_se=1e-3)
    assert z.reliable, z.warnings
    assert z.se < 2e-3
    assert abs(z.value - truth) < LIMIT * z.se + 1e-10
    return z


class Location:
    """y ~ N(mu, sd) with mu ~ N(mean, width), in some ``unit``; all are exact in float32."""

    def __init__(self, seed, unit=1.0):
        rng = self.rng = np.random.default_rng(seed)
        numbers = rng.normal(), rng.lognormal(), rng.lognormal(size=ROWS), rng.normal(0, 2, ROWS)
        self.mean, self.width, self.sd, self.y = (
            unit * np.float32(x).astype(float) for x in numbers
        )
        precision = self.width**-2 + np.sum(self.sd**-2)
        centre = (self.mean / self.width**2 + np.sum(self.y / self.sd**2)) / precision
        self.posterior = stats.norm(centre, precision**-0.5)
        covariance = np.diag(self.sd**2) + self.width**2
        self.truth = stats.multivariate_normal.logpdf(self.y - self.mean, cov=covariance)

    def model(self, prior=pm.Normal, dtype="float64"):
        with pm.Model() as model:
            # pm.Data would itself convert to double precision.
            mean, width, sd, y = (
                pm.Data(name, getattr(self, name)).astype(dtype)
                for name in ("mean", "width", "sd", "y")
            )
            pm.Normal("seen", prior("mu", mean, width), sd, observed=y)
        return model

    def draws(self):
        return self.posterior.rvs(SHAPE, random_state=self.rng)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_of_units_adds_its_jacobian(seed):
    unit = 10 ** np.random.default_rng(seed).uniform(-12, 12)
    scaled = Location(seed, unit)
    truth = Location(seed).truth - ROWS * np.log(unit)
    assert_evidence(scaled.model(), {"mu": scaled.draws()}, truth)


@pytest.mark.parametrize("seed", SEEDS)
def test_single_precision_inputs_change_nothing(seed):
    case = Location(seed)
    z = assert_evidence(case.model(dtype="float32"), {"mu": case.draws()}, case.truth)
    assert abs(z.value - case.truth) < 1e-9  # far below single precision
    assert z.se < np.finfo(np.float32).eps


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_centring_changes_nothing(seed):
    case = Location(seed)
    model = case.model(lambda name, mean, width: mean + width * pm.Normal(name))
    assert_evidence(model, {"mu": (case.draws() - case.mean) / case.width}, case.truth)


def by_transform(name, mean, width):
    bound = transforms.Interval(bounds_fn=lambda *inputs: (inputs[-2], None))
    return pm.Normal(name, mean, width, transform=bound)


def by_truncation(name, mean, width):
    return pm.TruncatedNormal(name, mean, width, lower=mean)


def by_shift(name, mean, width):
    def dist(mean, width, size):
        return mean + pm.HalfNormal.dist(width, size=size)

    bound = transforms.Interval(bounds_fn=lambda *inputs: (inputs[1], None))
    return pm.CustomDist(name, mean, width, dist=dist, transform=bound)


@pytest.mark.slow
@pytest.mark.parametrize("prior", [by_transform, by_truncation, by_shift])
@pytest.mark.parametrize("seed", SEEDS)
def test_three_ways_to_write_a_half_normal_agree(seed, prior):
    case = Location(seed)
    above = case.posterior.sf(case.mean)
    draws = case.posterior.isf(above * case.rng.random(SHAPE))
    assert_evidence(case.model(prior), {"mu": draws}, case.truth + np.log(2 * above))


RATES = {
    "rate": (lambda shape, rate: pm.Gamma("x", shape, rate), lambda x: x),
    "waiting time": (lambda shape, rate: 1 / pm.InverseGamma("x", shape, rate), lambda x: 1 / x),
    "softplus": (
        lambda shape, rate: pm.Gamma("x", shape, rate, default_transform=transforms.log_exp_m1),
        lambda x: x,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", RATES)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_count_has_no_units_and_no_preferred_parameter(seed, form):
    rng, (prior, declared) = np.random.default_rng(seed), RATES[form]
    shape, rate, unit = *(1 + rng.lognormal(size=2)), 10 ** rng.uniform(-6, 6)
    y = rng.poisson(shape / rate, ROWS)
    with pm.Model() as model:
        per_unit = prior(pm.Data("shape", shape), pm.Data("rate", rate * unit))
        pm.Poisson("seen", per_unit * pm.Data("unit", unit), observed=pm.Data("y", y))
    total = shape + y.sum()
    truth = special.gammaln(total) - special.gammaln([shape, *(y + 1)]).sum()
    truth += shape * np.log(rate) - total * np.log(rate + ROWS)
    assert_evidence(
        model, {"x": declared(rng.gamma(total, 1 / (rate + ROWS) / unit, SHAPE))}, truth
    )
