"""Cross-validation of any model, against closed forms and quadrature."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import twinbayes as tb
from twinbayes._selection.splits import Grouping, splits

EFFECTS, ERRORS = np.array([[28, 8, -3, 7, -1, 1, 18, 12.0], [15, 10, 16, 11, 9, 11, 10, 18]])
RNG = np.random.default_rng(0)
GROUP = np.repeat(np.arange(8), 4)
X = RNG.normal(size=32)
Y = 2 * RNG.normal(size=8)[GROUP] + X + 0.5 * RNG.normal(size=32)
ROWS = np.arange(32)


def assert_right(found, expected):
    assert found.reliable, found.warnings
    assert np.all(np.abs(found.log_density - expected) < 5 * found.error + 1e-5)
    assert abs(found.log_score - np.sum(expected)) < 4.5 * found.log_score_error + 1e-5
    assert found.log_score_error < 0.1


def left_out(log_evidence, units, rows):
    return np.array([log_evidence(rows) - log_evidence(np.setdiff1d(rows, x)) for x in units])


def by_folds(log_evidence, folds, grouping):
    scores = {
        grouping.codes[unit[0]]: log_evidence(np.append(train, unit)) - log_evidence(train)
        for train, test in folds
        for unit in grouping.units(test)
    }
    return np.array([scores[key] for key in sorted(scores)])


def gaussian(covariances, y, log_weights=0.0):
    """The evidence of some rows, under a mixture of normal distributions."""

    def log_evidence(rows):
        part = covariances[:, rows][:, :, rows]
        squares = np.linalg.solve(part, y[rows]) @ y[rows]
        terms = -(squares + np.linalg.slogdet(2 * np.pi * part)[1]) / 2
        return special.logsumexp(terms + log_weights)

    return log_evidence


def slopes():
    """Each group has an intercept and a slope, with one unknown scale."""
    with pm.Model() as model:
        effects = pm.Normal("effects", 0, pm.LogNormal("tau", 0, 0.5), shape=(8, 2))
        pm.Normal("y", effects[GROUP, 0] + effects[GROUP, 1] * X, 0.5, observed=Y)
    return model


def evidence_of_slopes():
    log_tau, shared = np.linspace(-3, 3, 121), (GROUP[:, None] == GROUP) * (1 + np.outer(X, X))
    covariances = np.exp(2 * log_tau)[:, None, None] * shared + 0.25 * np.eye(32)
    return gaussian(covariances, Y, stats.norm.logpdf(log_tau, 0, 0.5))


@pytest.mark.slow
def test_the_eight_schools_agree_with_their_twin():
    def case(rows):
        priors = {"mean_prior": (0, 5), "scale_prior": stats.halfcauchy(0, 5)}
        return tb.cases.hierarchical_normal(EFFECTS[rows], ERRORS[rows], **priors)

    found = tb.selection.leave_one_out(case(ROWS[:8]), seed=1)
    assert_right(found, left_out(lambda x: case(x).exact.log_evidence.value, range(8), ROWS[:8]))
    assert found.log_score == pytest.approx(-30.741875, abs=4.5 * found.log_score_error)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, GROUP], ids=["rows", "groups"])
def test_rows_groups_and_folds_of_a_hierarchy(groups):
    grouping, evidence = Grouping.of(groups, (32,)), evidence_of_slopes()
    found = tb.selection.leave_one_out(slopes(), groups, seed=1)
    assert_right(found, left_out(evidence, grouping.units(ROWS), ROWS))
    found = tb.selection.cross_validate(slopes(), 2, groups, seed=1)
    assert_right(found, by_folds(evidence, splits(2, Y, grouping), grouping))


@pytest.mark.slow
def test_the_row_that_sets_a_bound():
    """Without the largest value the bound can be lower, where the posterior has no point."""
    y = np.array([0.3, 1.1, 0.7, 1.9, 1.4, 2.0])
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", 2, 0.1), observed=y)

    def evidence(rows):
        return -np.log(2 + len(rows)) - (2 + len(rows)) * np.log(y[rows].max())

    assert_right(tb.selection.leave_one_out(model, seed=1), left_out(evidence, range(6), ROWS[:6]))


@pytest.mark.slow
def test_the_row_that_rules_out_another_mode():
    """At whole times the frequencies 0.2 and 1.2 look alike. Only the last row tells them apart."""
    t, grid = np.array([1, 2, 3, 4, 5, 6, 2.3]), np.linspace(0, 2, 20001)
    y = np.sin(0.4 * np.pi * t) + 0.03 * X[:7]
    with pm.Model() as model:
        pm.Normal("y", pm.math.sin(2 * np.pi * pm.Uniform("f", 0, 2) * t), 0.05, observed=y)
    terms = stats.norm.logpdf(y[:, None], np.sin(2 * np.pi * grid * t[:, None]), 0.05)
    expected = left_out(lambda rows: special.logsumexp(terms[rows].sum(0)), range(7), ROWS[:7])
    assert_right(tb.selection.leave_one_out(model, seed=1), expected)


@pytest.mark.slow
def test_a_discrete_state_for_each_row():
    y, grid = X + 3 * np.sign(Y), np.linspace(0.01, 8, 4000)
    with pm.Model() as model:
        signs = 2 * pm.Bernoulli("z", 0.5, shape=32) - 1
        pm.Normal("y", pm.Gamma("distance", 4, 1) * signs, 1, observed=y)
    terms = np.log((stats.norm.pdf(y[:, None], grid) + stats.norm.pdf(y[:, None], -grid)) / 2)

    def evidence(rows):
        return special.logsumexp(stats.gamma.logpdf(grid, 4) + terms[rows].sum(0))

    assert_right(tb.selection.leave_one_out(model, seed=1), left_out(evidence, ROWS, ROWS))


@pytest.mark.slow
def test_an_outlier_that_moves_the_posterior_far():
    y = np.array([3, 5, 4, 2, 6, 4, 200])
    found = tb.selection.leave_one_out(tb.cases.poisson(y, prior=(2, 1)), seed=1)
    assert_right(found, stats.nbinom.logpmf(y, 2 + y.sum() - y, 7 / 8))


@pytest.mark.slow
def test_a_fold_that_leaves_an_improper_posterior():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("b", shape=2)[np.array([0, 0, 0, 1])], 1, observed=Y[:4])
    with pytest.raises(tb.InputError, match=r"Without row 3: .*improper"):
        tb.selection.leave_one_out(model, seed=1)


@pytest.mark.slow
def test_bambis_groups_by_the_name_of_a_column():
    bmb = pytest.importorskip("bambi")
    table = pd.DataFrame({"y": Y, "g": np.array(list("hgfedcba"))[GROUP]})
    table.loc[5, "y"] = np.nan
    priors = {"1|g": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("LogNormal", mu=0, sigma=0.5))}
    model = bmb.Model("y ~ 0 + (1|g)", table, priors=priors | {"sigma": 1}, dropna=True)
    found = tb.selection.leave_one_out(model, "g", seed=1)
    log_tau = np.linspace(-3, 3, 121)
    covariances = np.exp(2 * log_tau)[:, None, None] * (GROUP[:, None] == GROUP) + np.eye(32)
    evidence = gaussian(covariances, Y, stats.norm.logpdf(log_tau, 0, 0.5))
    assert_right(found, left_out(evidence, ROWS.reshape(8, 4), np.delete(ROWS, 5)))
    assert found.group.tolist() == list("hgfedcba")


def ridge(columns=1):
    design = np.column_stack([X, X**2])[:, :columns]
    return tb.cases.ridge(design, Y, prior_sd=1, noise_sd=2, intercept=None)


def test_a_regression_scores_a_group_jointly():
    evidence = gaussian((np.outer(X, X) + 4 * np.eye(32))[None], Y)
    found = tb.selection.leave_one_out(ridge(), GROUP)
    assert found.log_density == pytest.approx(left_out(evidence, ROWS.reshape(8, 4), ROWS))


def test_a_number_of_folds_deals_the_rows_out_alike_for_every_model():
    tests = [test.tolist() for _, test in splits(3, np.arange(9), Grouping.of(None, (9,)))]
    assert tests == [[5, 6, 7], [0, 2, 3], [1, 4, 8]]


def test_arviz_compares_the_scores():
    scores = {f"{n} columns": tb.selection.leave_one_out(ridge(n)) for n in (1, 2)}
    table = az.compare({name: x.to_arviz() for name, x in scores.items()}, round_to="none")
    assert table["elpd"].to_dict() == pytest.approx({k: x.log_score for k, x in scores.items()})
    assert table["weight"].sum() == pytest.approx(1)
    folds = {f"{n} columns": tb.selection.cross_validate(ridge(n)).to_arviz() for n in (1, 2)}
    assert az.plot_compare(az.compare(folds), backend="none") is not None


def observing(observe):
    with pm.Model() as model:
        observe(pm.Normal("mu"))
    return model


def lagged(y, mu):
    return -((y - mu * pm.math.concatenate([[0.0], y[:-1]])) ** 2) / 2


@pytest.mark.parametrize(
    ("observe", "arguments", "message"),
    [
        (lambda mu: pm.MvNormal("y", mu + np.zeros(32), np.eye(32), observed=Y), {}, "y, a M"),
        (
            lambda mu: pm.GaussianRandomWalk("y", mu, init_dist=pm.Normal.dist(), observed=Y),
            {},
            "does not split",
        ),
        (lambda mu: pm.CustomDist("y", mu, logp=lagged, observed=Y), {}, "does not split"),
        (lambda mu: pm.Potential("y", -(mu**2)), {}, "no observed variable"),
        (lambda mu: [pm.Normal(x, mu, observed=Y) for x in "yz"], {}, r"of \['y', 'z'\]"),
        (lambda mu: pm.Normal("y", mu, observed=Y), {"var_name": "z"}, "var_name is 'z'"),
        (
            lambda mu: pm.Normal("z", pm.Normal("y", mu, observed=Y), observed=Y),
            {"var_name": "y"},
            "z depends on the values of y",
        ),
        (lambda mu: pm.Normal("y", mu, observed=Y), {"groups": GROUP[1:]}, r"shape \(31,\)"),
        (lambda mu: pm.Normal("y", mu, observed=Y), {"groups": "g"}, "only a Bambi model"),
        (lambda mu: pm.Normal("y", mu, observed=Y), {"groups": 0 * GROUP}, "only one label"),
        (lambda mu: pm.Normal("y", mu, observed=Y), {"groups": [None, *GROUP[1:]]}, "for row 0"),
    ],
)
def test_bad_input(observe, arguments, message):
    with pytest.raises(tb.InputError, match=message):
        tb.selection.leave_one_out(observing(observe), **arguments)
