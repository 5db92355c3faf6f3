"""Observed densities that are not normalised, and masses that are not compared with densities."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import twinbayes as tb

SERIES = np.array([0.3, -0.1, 0.8, 1.1, 0.2, -0.6])
ZEROS = np.array([0, 0, 1.2, 0.4, 0, 2.5])
COUNTS = np.array([0, 0, 1, 4, 0, 2])


def seen(distribution, data, *parameters, **options):
    return lambda: distribution("y", *parameters, observed=data, **options)


def made_by(function, data):
    return seen(pm.CustomDist, data, dist=lambda size: function(pm.Normal.dist(size=size)))


def autoregression(order=1, **options):
    return seen(pm.AR, SERIES, [0.5] * order, **options)


ARBITRARY = {
    "default start": autoregression(),
    "flat start": autoregression(init_dist=pm.Flat.dist()),
    "random walk": seen(pm.GaussianRandomWalk, SERIES),
    "multivariate walk": seen(
        pm.MvGaussianRandomWalk, SERIES.reshape(3, 2), mu=np.zeros(2), cov=np.eye(2)
    ),
    "diffusion": seen(pm.EulerMaruyama, SERIES, 0.1, lambda x, a: (a * x, 1.0), [0.5]),
    "in a mixture": lambda: pm.Mixture(
        "y", [0.5, 0.5], [pm.AR.dist([rho], steps=5) for rho in (0.1, 0.5)], observed=SERIES
    ),
    "flat": seen(pm.Flat, SERIES),
    "CAR": seen(pm.CAR, SERIES[:3], np.zeros(3), 1 - np.eye(3, dtype=int), 0.5, 1.0),
    "ICAR": seen(pm.ICAR, SERIES[:3], 1 - np.eye(3, dtype=int)),
}


@pytest.mark.parametrize("kind", ARBITRARY)
def test_an_arbitrary_constant_is_flagged_until_it_is_declared(audit, kind):
    flagged, declared = audit(ARBITRARY[kind]), audit(ARBITRARY[kind], "y")
    assert not flagged.reliable
    assert "improper=['y']" in flagged.warnings[0]
    assert (declared.reliable, declared.warnings, declared.improper) == (True, (), ("y",))


def test_a_series_with_a_start_of_its_own_compares_with_any_density(audit):
    proper = autoregression(init_dist=pm.Normal.dist(0, 2))
    factor = tb.log_bayes_factor(audit(proper), audit(seen(pm.Normal, SERIES)))
    assert (factor.reliable, factor.warnings) == (True, ())
    with pytest.raises(tb.InputError, match="whose density is proper"):
        audit(proper, "y")


def test_flat_starts_cancel_only_if_they_are_equally_long(audit):
    flat = {"init_dist": pm.Flat.dist()}
    first, second = (audit(autoregression(order, **flat), "y") for order in (1, 2))
    walk = audit(seen(pm.GaussianRandomWalk, SERIES, **flat), "y")
    assert tb.log_bayes_factor(first, walk).reliable
    with pytest.raises(tb.InputError, match="density in 5 dimensions of the data and second in 4"):
        tb.log_bayes_factor(first, second)


def censored(mean, data=ZEROS, lower=0, upper=None):
    return seen(pm.Censored, data, pm.Normal.dist(mean), lower, upper)


def spike_and(slab):
    return seen(pm.Mixture, ZEROS, [0.5, 0.5], [pm.DiracDelta.dist(0.0), slab])


# Models within a group have the same reference measure; models in different groups do not.
MEASURES = [
    [
        seen(pm.HurdleGamma, ZEROS, 0.5, 2, 1),
        censored(1),
        made_by(lambda z: pt.maximum(z, 0), ZEROS),
        spike_and(pm.LogNormal.dist()),
        seen(
            pm.Mixture,
            ZEROS,
            [0.5, 0.5],
            [pm.Censored.dist(pm.Normal.dist(m), 0, None) for m in (0, 1)],
        ),
        made_by(lambda z: pt.switch(ZEROS > 0, z, 0.0), ZEROS),
    ],
    [seen(pm.Normal, ZEROS), censored(1, lower=-1)],
    [censored(1, upper=2.5)],
]
COUNT_MEASURES = [
    [
        seen(pm.Poisson, COUNTS, 1),
        seen(pm.ZeroInflatedPoisson, COUNTS, 0.5, 2),
        made_by(pt.round, COUNTS),
    ],
    [seen(pm.Normal, COUNTS)],
    [seen(pm.HurdleLogNormal, COUNTS, 0.5, 0, 1)],
]


@pytest.mark.parametrize("groups", [MEASURES, COUNT_MEASURES])
def test_a_mass_is_never_compared_with_a_density(audit, groups):
    evidences = [(k, audit(fill)) for k, group in enumerate(groups) for fill in group]
    for k, first in evidences:
        for j, second in evidences:
            if j == k:
                assert tb.log_bayes_factor(first, second).warnings == ()
                continue
            with pytest.raises(tb.InputError, match="depends on the data's units"):
                tb.log_bayes_factor(first, second)


def test_closed_forms_know_their_measure(audit):
    poisson = tb.cases.poisson(COUNTS.astype(float), prior=(1, 1)).exact.log_evidence
    normal = tb.cases.normal_precision(COUNTS, mean=0, nu=1, scale=1).exact.log_evidence
    assert tb.log_bayes_factor(poisson, audit(seen(pm.Poisson, COUNTS, 1))).warnings == ()
    assert tb.log_bayes_factor(normal, audit(seen(pm.Normal, COUNTS))).warnings == ()
    with pytest.raises(tb.InputError, match="probability mass"):
        tb.rank_models({"poisson": poisson, "normal": normal})


def test_a_result_stored_without_its_measure_still_compares():
    z = tb.cases.coin(2, 8).exact.log_evidence
    factor = tb.log_bayes_factor(z, replace(z, data=replace(z.data, measure=None)))
    assert factor.reliable
    assert "which a density under second" in factor.warnings[0]


def test_shares_that_sum_to_one_have_a_dimension_fewer(audit):
    shares = np.array([0.2, 0.3, 0.5])
    on_simplex, free = seen(pm.Dirichlet, shares, np.ones(3)), seen(pm.Beta, shares, 1, 1)
    with pytest.raises(tb.InputError, match="density in 2 dimensions of the data and second in 3"):
        tb.log_bayes_factor(audit(on_simplex), audit(free))


def trials():
    return pm.Binomial.dist(pm.Uniform("n", 2, 6), 0.7)


def test_a_number_of_trials_that_is_rounded_is_whole(audit):
    assert audit(
        lambda: pm.Binomial("y", pt.floor(pm.Uniform("n", 3, 9)), 0.8, observed=2)
    ).reliable


FRACTIONAL = "y is a count with a bound, a number of trials or a population that is not a whole"


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (lambda: pm.Binomial("y", pm.Uniform("n", 3, 4), 0.8, observed=2), FRACTIONAL),
        (lambda: pm.Binomial("y", pm.Data("n", 2.5), 0.8, observed=2), FRACTIONAL),
        (lambda: pm.Truncated("y", trials(), lower=1, observed=[1, 2, 2]), FRACTIONAL),
        (lambda: pm.Censored("y", trials(), 1, None, observed=[1, 2, 2]), FRACTIONAL),
        (lambda: pm.Mixture("y", [0.5, 0.5], [trials(), pm.Poisson.dist(1)]), FRACTIONAL),
        (lambda: pm.HyperGeometric("y", pm.Uniform("N", 12, 30), 10, 8, observed=[6]), FRACTIONAL),
        (spike_and(pm.Normal.dist()), "At 3 of the values of y"),
        (made_by(lambda z: 2 * pt.maximum(z, 0), ZEROS), "y has point masses that are moved"),
        (
            seen(pm.Normal, SERIES, transform=pm.distributions.transforms.log),
            "y is observed and has a transform",
        ),
    ],
)
def test_a_likelihood_that_pymc_gets_wrong_is_flagged(audit, fill, message):
    z = audit(fill)
    assert not z.reliable
    assert message in z.warnings[0]
