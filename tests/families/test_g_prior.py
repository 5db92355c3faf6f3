from itertools import product

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.experiments._data.published import ATTITUDE_BAYES_FACTORS, attitude
from twinbayes.testing import check_case

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 3)) + RNG.normal(size=(20, 1)) + 2
Y = X @ [1.0, 0, -0.3] + 1 + RNG.normal(size=20)
g_prior, zellner_siow = tb.priors.g_prior, tb.priors.zellner_siow


def regression(prior, X=X, y=Y, **settings):
    return tb.cases.regression(X, y, prior=prior, **settings)


def r_squared(X, y):
    design = np.column_stack([np.ones(len(y)), X])
    return 1 - np.var(y - design @ np.linalg.lstsq(design, y)[0]) / np.var(y)


def by_liang(g, X, y):
    (n, k), unexplained = X.shape, 1 - r_squared(X, y)
    return (n - 1 - k) / 2 * np.log(1 + g) - (n - 1) / 2 * np.log(1 + g * unexplained)


CASES = {
    "g": regression(g_prior(20), noise_prior=(2, 3), intercept=None),
    "Zellner–Siow": regression(zellner_siow()),
    "known noise": regression(zellner_siow(1), noise_sd=0.8),
    "subsets": regression(zellner_siow(inclusion=[0.4, 1, 0.7])),
    "no columns": regression(zellner_siow(), X[:, :0]),
}


@pytest.mark.filterwarnings("ignore:The density identity")
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_contract(case):
    check_case(case)


def test_attitude_has_the_bayes_factors_that_r_prints():
    X, y = attitude()
    null = regression(zellner_siow(), X[[]], y).exact.log_evidence
    averaged = regression(zellner_siow(inclusion=0.5), X, y).exact.posterior
    for subset, (names, printed) in zip(
        averaged.likeliest(6)[0], ATTITUDE_BAYES_FACTORS.items(), strict=True
    ):
        assert set(X.columns[subset]) == set(names)
        alone = regression(zellner_siow(), X[list(names)], y).exact.log_evidence
        for found in tb.log_bayes_factor(alone, null), averaged.log_bayes_factor_of(subset):
            assert np.exp(found.value) == pytest.approx(printed, rel=2e-7)


@pytest.mark.parametrize(("n", "k", "signal"), [(4, 2, 1), (3000, 1, 300), (200, 60, 0)])
def test_zellner_siow_against_mpmath(n, k, signal):
    X = RNG.normal(size=(n, k))
    y = signal * X[:, 0] + RNG.normal(size=n)
    found = regression(zellner_siow(1), X, y).exact.posterior.log_bayes_factor
    unexplained = mpmath.mpf(1 - r_squared(X, y))

    def integrand(u):
        g = mpmath.exp(u)
        factor = (1 + g) ** ((n - 1 - k) / 2) / (1 + g * unexplained) ** ((n - 1) / 2)
        return factor * mpmath.sqrt(n / (2 * mpmath.pi * g)) * mpmath.exp(-n / (2 * g))

    with mpmath.workdps(20):
        edges = [-4, -2, 0, 0.5, 1, 1.5, 2, 3, 5, 10, 16, 18, 20, 23, 30, 60]
        peak = max(map(integrand, edges))
        expected = float(mpmath.log(peak * mpmath.quad(lambda u: integrand(u) / peak, edges)))
    assert found.value == pytest.approx(expected, abs=1e-7, rel=1e-10)
    assert found.se < 1e-6


def test_the_average_over_subsets_against_a_fit_of_each():
    chances = np.array([0.3, 0.5, 0.8])
    exact = regression(g_prior(20, chances)).exact
    subsets = np.array(list(product([False, True], repeat=3)))
    log_priors = np.log(np.where(subsets, chances, 1 - chances)).sum(1)
    log_joints = log_priors + [by_liang(20, X[:, s], Y) for s in subsets]
    assert exact.posterior.log_bayes_factor.value == pytest.approx(special.logsumexp(log_joints))
    weights = special.softmax(log_joints)
    assert exact.posterior.inclusion == pytest.approx(weights @ subsets)
    cdfs = np.ones(subsets.shape)
    for cdf, subset in list(zip(cdfs, subsets, strict=True))[1:]:
        centred = (X - X.mean(0))[:, subset]
        shrunk = 20 / 21 * np.linalg.inv(centred.T @ centred)
        mean = shrunk @ centred.T @ Y
        variance = (20 * Y.var() - mean @ centred.T @ Y) / 19
        cdf[subset] = stats.t.cdf(0.2, 19, mean, np.sqrt(variance * np.diag(shrunk)))
    assert exact.marginals["w"].cdf(0.2) == pytest.approx(weights @ cdfs, abs=1e-7)


def test_with_more_columns_than_rows_singular_subsets_get_no_weight():
    table, y = np.c_[X[:5], X[:5, 0] + X[:5, 1], np.ones(5), X[5:10, :2]], Y[:5]
    chances = np.array([0.3, 0.5, 1, 0.5, 0.5, 0.6, 0.5])
    subsets = np.array([s for s in product([False, True], repeat=7) if s[2]])
    ranks = [np.linalg.matrix_rank(np.c_[np.ones(5), table[:, s]]) for s in subsets]
    subsets = subsets[ranks == subsets.sum(1) + 1]
    priors = np.where(subsets, chances, 1 - chances).prod(1)
    joint = priors / priors.sum() * np.exp([by_liang(5, table[:, s], y) for s in subsets])
    case = regression(g_prior(5, chances), table, y)
    assert case.exact.posterior.log_bayes_factor.value == pytest.approx(np.log(joint.sum()))
    assert case.exact.posterior.inclusion == pytest.approx(joint @ subsets / joint.sum())

    # The twin rules out the same subsets, and its prior over the rest adds up to 1.
    twin = regression(g_prior(5, chances), table, y).model
    every = np.array([s for s in product([0, 1], repeat=7) if s[2]])
    log_prior = twin.compile_fn(
        twin.logp([twin["included"], *twin.potentials]),
        inputs=[twin.rvs_to_values[twin["included"]]],
        mode="FAST_COMPILE",
    )
    with np.errstate(divide="ignore"):
        found = np.exp([log_prior({"included": s}) for s in every])
    assert found[found > 0] == pytest.approx(priors / priors.sum())


@pytest.mark.parametrize("prior", [zellner_siow(inclusion=0.5), g_prior(9, 0.5)])
def test_the_contract_holds_with_more_columns_than_rows(prior):
    check_case(regression(prior, np.c_[X[:5], X[5:10]], Y[:5]))


def test_a_subset_that_fits_exactly_is_refused_among_many_columns():
    with pytest.raises(tb.InputError, match="fit y exactly"):
        _ = regression(zellner_siow(inclusion=0.5), np.c_[X[:5], X[5:10]], X[:5, 1]).exact


def test_a_terms_columns_enter_together_for_any_baseline():
    indicators, terms = np.arange(20)[:, None] % 3 == np.arange(3), ["f", "x", "f"]
    tables = [np.c_[indicators[:, j], X[:, 0], indicators[:, k]] for j, k in [(0, 1), (1, 2)]]
    subsets = np.array([[0, 0, 0], [1, 0, 1], [0, 1, 0], [1, 1, 1]], dtype=bool)
    factors = np.exp([by_liang(20, tables[0][:, s], Y) for s in subsets])
    for table in tables:
        posterior = regression(g_prior(20, 0.5, terms=terms), table).exact.posterior
        assert posterior.log_bayes_factor.value == pytest.approx(np.log(factors.mean()))
        assert posterior.inclusion == pytest.approx(factors @ subsets / factors.sum())
    with pytest.raises(tb.InputError, match="only some of a term's columns"):
        posterior.log_bayes_factor_of([True, True, False])


def test_all_subsets_of_fifteen_columns():
    X = RNG.normal(size=(100, 15))
    y = X[:, 3] - X[:, 9] + RNG.normal(size=100)
    posterior = regression(zellner_siow(inclusion=0.5), X, y).exact.posterior
    subset = np.arange(15) % 3 == 0
    alone = regression(zellner_siow(), X[:, subset], y).exact.posterior.log_bayes_factor
    assert posterior.log_bayes_factor_of(subset).value == pytest.approx(alone.value, abs=1e-8)
    assert posterior.probabilities.size == 2**15
    assert posterior.inclusion[[3, 9]] == pytest.approx(1, abs=1e-6)


def test_the_twin_of_the_subsets_has_the_exact_density():
    case = CASES["subsets"]
    point = case.exact.draw(12, seed=1)
    included, unscaled, extra = point["w"] != 0, RNG.normal(size=(12, 3)), np.zeros(12)
    for i, taken in enumerate(included):
        root = np.linalg.cholesky(np.atleast_2d(np.cov(X[:, taken].T) * 19)).T
        root /= point["noise_sd"][i] * np.sqrt(point["g"][i])
        unscaled[i, taken] = root @ point["w"][i, taken]
        extra[i] = stats.norm.logpdf(unscaled[i, ~taken]).sum() - np.log(np.diag(root)).sum()
    twin = compile_density(case.model).log_joint(
        {**point, "included": included, "unscaled": unscaled}
    )
    assert twin - extra == pytest.approx(
        case.exact.log_density(point) + case.exact.log_evidence.value
    )


@pytest.mark.parametrize("name", ["g", "Zellner–Siow", "known noise"])
def test_the_map_is_higher_than_its_neighbours(name):
    exact = CASES[name].exact
    near = {k: x + 1e-4 * RNG.normal(size=(50, *np.shape(x))) for k, x in exact.map.items()}
    assert np.all(exact.log_density(near) < exact.log_density(exact.map))


def test_a_proper_noise_prior_is_refused_against_jeffreys():
    proper = regression(zellner_siow(), noise_prior=(1, 1)).exact.log_evidence
    with pytest.raises(tb.InputError, match="arbitrary constant"):
        tb.log_bayes_factor(proper, CASES["no columns"].exact.log_evidence)


@pytest.mark.slow
def test_the_twin_of_the_subsets_passes():
    """With a term of two columns, one that stays in, and two that cannot both be in."""
    prior = zellner_siow(inclusion=[0.5, 0.5, 1, 0.4, 0.5], terms=[*"aabcd"])
    case = regression(prior, np.c_[X, X[::-1, 0], 2 * X[::-1, 0]])
    result = tb.check(case, seed=1, level=1e-4)
    assert (result.verdict, result.log_evidence.reliable) == ("pass", True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: regression(g_prior(5), X @ [[1, 0, 1], [0, 1, 2], [0, 0, 0]]),
            "2 of X is collinear",
        ),
        (lambda: regression(g_prior(5), np.c_[X, np.full(20, 0.1)]), "Column 3 of X is constant"),
        (lambda: regression(g_prior(5), X[:3], Y[:3]), "at least 4 rows"),
        (lambda: regression(g_prior(5), X[:1, :0], Y[:1]), "1 observation"),
        (lambda: regression(g_prior(5), y=np.full(20, 0.1)), "y is constant"),
        (lambda: regression(zellner_siow(), y=X @ [1, 2, 3] + 4), "fits y exactly"),
        (lambda: regression(g_prior(5), intercept=(0, 1)), '"flat" or None'),
        (lambda: regression(g_prior(5, 0.5), RNG.normal(size=(40, 21)), np.ones(40)), "20 at most"),
        (lambda: regression(g_prior(5, [1, 0.5])), "one for each column"),
        (lambda: CASES["subsets"].exact.posterior.log_bayes_factor_of([True, False, True]), "keep"),
        (lambda: regression(g_prior(5, 0.5, terms=[1, 1])), "terms has 2 labels"),
        (lambda: regression(g_prior(5, [0.5, 1, 1], terms=[1, 1, 2])), "of a term the same"),
        (lambda: g_prior(0), "g is 0"),
        (lambda: zellner_siow(inclusion=2), "inclusion is 2"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()
