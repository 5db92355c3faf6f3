import io
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats
from scipy.special import gammaln, logsumexp, softmax

import twinbayes as tb
from twinbayes._runtime import progress

LEVELS = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
Z = 5.3  # level 1e-4, for an error with 15 degrees of freedom
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SAVED = Path(__file__).parents[1] / "data" / "formats" / "reference-1.npz"


def assert_evidence(reference, expected):
    estimate = reference.log_evidence
    assert reference.reliable, reference.doubts
    assert estimate.reliable, estimate.warnings
    assert abs(estimate.value - expected) < Z * estimate.se < 0.03


def assert_cdf(reference, name, x, expected):
    assert reference.cdf_error <= 0.003
    assert np.abs(reference.marginals[name].cdf(x) - expected).max() < Z * reference.cdf_error


def schools(centred, width=5.0):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", pm.Data("width", width))
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    return model


def tau_cdf(x):
    def joint(tau):
        marginal = stats.multivariate_normal(np.zeros(8), np.diag(ERRORS**2 + tau**2) + 25)
        return stats.halfcauchy.pdf(tau, 0, 5) * np.exp(marginal.logpdf(EFFECTS) + 31.311347)

    return np.array([integrate.quad(joint, 0, end)[0] for end in x])


@pytest.fixture(scope="module")
def centred():
    return tb.reference(schools(centred=True), seed=1)


def test_the_centred_schools_include_the_neck(centred):
    assert_evidence(centred, -31.311347)
    assert_cdf(centred, "tau", [0.1, 1, 3, 10], tau_cdf([0.1, 1, 3, 10]))
    assert centred.marginals["tau"].cdf(0.01) == pytest.approx(tau_cdf([0.01])[0], rel=0.25)


@pytest.mark.slow
def test_rounding_far_down_the_neck_makes_no_mode():
    """There the mean's pivot cancels, and a summit can seem to have a huge weight."""
    for seed in range(10, 16):
        found = tb.reference(schools(centred=True), seed=seed)
        assert found.log_evidence.diagnostics["modes"] == 1
        assert_evidence(found, -31.311347)


def test_another_prior_gives_another_answer():
    wrong = tb.reference(schools(centred=True, width=6.0), seed=1)
    assert abs(wrong.log_evidence.value + 31.311347) > Z * wrong.log_evidence.se
    assert abs(wrong.marginals["tau"].cdf(3) - tau_cdf([3])[0]) > Z * wrong.cdf_error


def test_the_non_centred_schools_give_the_same_in_a_deterministic(centred):
    reference = tb.reference(schools(centred=False), seed=2)
    assert_evidence(reference, -31.311347)
    assert reference.derived == ("theta",)
    gaps = (
        reference.marginals["theta"].cdf(centred.marginals["theta"].ppf(LEVELS[:, None])).T - LEVELS
    )
    assert np.abs(gaps).max() < Z * np.hypot(reference.cdf_error, centred.cdf_error)


def test_a_seed_fixes_the_result(centred):
    again = tb.reference(schools(centred=True), seed=1)
    assert again.log_evidence == centred.log_evidence
    np.testing.assert_array_equal(again.mean["theta"], centred.mean["theta"])


def test_its_own_draws_have_ordinary_weights_and_far_ones_do_not(centred):
    draws = centred.draw(500, seed=1)
    assert np.abs(np.median(centred.log_weight(draws))) < 0.2
    assert centred.log_weight(draws | {"tau": np.full(500, 1e6)}).max() < -10


def test_long_work_says_how_it_is_getting_on(monkeypatch):
    monkeypatch.setattr(progress, "_LOG_INTERVAL", 0)
    for wanted in (True, False):
        with redirect_stderr(io.StringIO()) as said:
            tb.reference(schools(centred=True), seed=1, progress=wanted)
        assert ("weighing, error" in said.getvalue()) == wanted


def test_a_saved_reference_comes_back_whole(centred, tmp_path):
    loaded = tb.Reference.load(centred.save(tmp_path / "new" / "schools.npz"))
    assert (loaded.log_evidence, str(loaded)) == (centred.log_evidence, str(centred))
    np.testing.assert_array_equal(loaded.draw(9, 1)["theta"], centred.draw(9, 1)["theta"])
    np.testing.assert_array_equal(loaded.landmarks[1], centred.landmarks[1])


def test_a_reference_of_format_1_still_opens():
    loaded = tb.Reference.load(SAVED)  # of 2 heads in 10 under a uniform prior
    assert_evidence(loaded, -np.log(11))
    assert_cdf(loaded, "theta", stats.beta.ppf(LEVELS, 3, 9), LEVELS)
    assert loaded.draw(5)["theta"].shape == (5,)


def test_what_is_not_a_saved_reference_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SAVED.read_bytes()[:999])
    (tmp_path / "text").write_text("theta")
    np.savez(tmp_path / "later.npz", header='{"format_version": 99}')
    messages = {
        "cut": "damaged",
        "text": "not saved by",
        "later.npz": "upgrade",
        "no": "Could not read",
    }
    for name, message in messages.items():
        with pytest.raises(tb.InputError, match=message):
            tb.Reference.load(tmp_path / name)
    with pytest.raises(tb.InputError, match="Only a reference from"):
        tb.cases.coin(2, 8).exact.save(tmp_path / "coin")


def test_a_summary_is_short_and_has_the_digits_that_matter():
    lines = str(tb.cases.coin(65, 35).exact).splitlines()
    assert lines[3].split() == ["theta", "0.6471", "0.0471", "0.5523", "0.7364"]
    assert lines[5].startswith("Log evidence: -4.6151")
    many = tb.cases.categorical(np.arange(500)).exact
    assert "and 488 more of theta" in str(many)
    assert many._repr_html_().count("<tr>") == 14


def modes(weight, centre, sd):
    with pm.Model() as model:
        given = pm.Data("given", [[1 - weight, weight], [0, centre], [1, sd]])
        x = pm.NormalMixture("x", given[0], given[1], given[2])
        pm.Normal("others", x, 1, shape=4)
        pm.Deterministic("second", x > centre / 2)
    return model


@pytest.mark.parametrize(
    ("weight", "centre", "sd"), [(0.5, 100, 0.1), (0.02, -40, 3), (0.5, 12, 1e-3)]
)
def test_separate_modes_get_their_weights(weight, centre, sd):
    reference = tb.reference(modes(weight, centre, sd), seed=1)
    assert_evidence(reference, 0)
    x = np.array([-1, 1, centre / 2, centre - sd, centre + sd])
    expected = stats.norm.cdf(x[:, None], [0, centre], [1, sd]) @ [1 - weight, weight]
    assert_cdf(reference, "x", x, expected)
    assert reference.marginals["second"].atoms == (0, 1)
    assert_cdf(reference, "second", 0, expected[2])


@pytest.mark.slow
def test_all_orders_of_a_mixture_s_labels_are_counted():
    y = np.random.default_rng(0).normal([-30, 0, 30], 1, (6, 3))
    with pm.Model() as model:
        means = pm.Normal("means", 0, 30, shape=3)
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(3)), means, 1, observed=y.ravel())
    # The clusters are so far apart that only the 3! matchings with the components count.
    each = stats.multivariate_normal(np.zeros(6), np.eye(6) + 900).logpdf(y.T).sum()
    reference = tb.reference(model, seed=1)
    assert_evidence(reference, np.log(6) + each + gammaln(3) + 3 * gammaln(7) - gammaln(21))
    assert_cdf(reference, "means", [[-15], [15]], [[1 / 3], [2 / 3]])


def test_empty_variables_and_undefined_deterministics_do_no_harm():
    with pm.Model() as model:
        pm.Normal("empty", shape=0)
        pm.Deterministic("log_x", pt.log(pm.Normal("x")))
    reference = tb.reference(model, seed=1)
    assert_evidence(reference, 0)
    assert list(reference.marginals) == ["x"]
    assert "log_x got no marginal" in reference.log_evidence.warnings[0]
    np.testing.assert_allclose(reference.log_density({"x": np.zeros(2)}), -0.919, atol=0.01)


def flat_mean(slope):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu") * pm.Data("slope", slope), 1, observed=0.3)
    return model


def test_an_undeclared_flat_prior_costs_only_the_evidence():
    assert_evidence(tb.reference(flat_mean(2.0), "mu", seed=1), -np.log(2))
    reference = tb.reference(flat_mean(2.0), seed=1)
    assert reference.reliable
    assert_cdf(reference, "mu", stats.norm.ppf(LEVELS, 0.15, 0.5), LEVELS)
    assert np.isnan(reference.log_evidence.value)
    assert "improper=['mu']" in reference.log_evidence.warnings[-1]


@pytest.mark.slow
def test_an_improper_posterior_is_not_reliable_and_names_its_variable():
    with pm.Model() as model:
        theta = pt.exp(pm.Flat("log_tau")) * pm.Normal("z", shape=8)
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    reference = tb.reference(model, "log_tau", seed=1)
    assert not reference.reliable
    assert "log_tau" in " ".join(reference.doubts)


@pytest.mark.slow
def test_a_change_point_is_summed_over():
    y = np.random.default_rng(0).poisson(np.repeat([3, 1.5], 15))
    with pm.Model() as model:
        early = np.arange(30) < pm.DiscreteUniform("change", 1, 29)
        rates = pm.Exponential("rates", 1, shape=2)
        pm.Poisson("y", pt.switch(early, rates[0], rates[1]), observed=y)
    parts = [np.split(y, [k]) for k in range(1, 30)]
    terms = [sum(gammaln(x.sum() + 1) - (x.sum() + 1) * np.log1p(x.size) for x in p) for p in parts]
    reference = tb.reference(model, seed=1)
    assert_evidence(reference, logsumexp(terms) - np.log(29) - gammaln(y + 1).sum())
    assert_cdf(reference, "change", np.arange(1, 30), softmax(terms).cumsum())
    assert reference.marginals["change"].pmf(np.arange(1, 30)).sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.slow
def test_an_angle_covers_one_turn():
    with pm.Model() as model:
        pm.VonMises("angle", 3, 2)
    assert_evidence(tb.reference(model, seed=1), 0)
    assert_evidence(tb.quadrature(model), 0)


@pytest.mark.slow
def test_a_gaussian_process_is_a_latent_block_given_its_length_scale():
    x = np.linspace(0, 10, 60)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.5, 60)
    squares, jitter = (x[:, None] - x) ** 2, 1e-4 * np.eye(60)
    with pm.Model() as model:
        root = pt.linalg.cholesky(pt.exp(-squares / pm.LogNormal("length", 0, 0.5) ** 2) + jitter)
        pm.Normal("y", root @ pm.Normal("v", shape=60), 0.5, observed=y)
    logs = np.linspace(-3, 3, 301)
    covariances = (np.exp(-squares / np.exp(2 * s)) + jitter + np.eye(60) / 4 for s in logs)
    terms = [stats.multivariate_normal(cov=cov).logpdf(y) for cov in covariances]
    reference = tb.reference(model, seed=1)
    assert_evidence(reference, logsumexp(terms + stats.norm.logpdf(logs, 0, 0.5)) + np.log(0.02))
    assert reference.log_evidence.diagnostics["latent_coordinates"] == 60


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        (lambda: pm.Normal("x", shape=500_001), "500,001 parameters, the most of them in x"),
        (
            lambda: pm.Normal("y", pm.Bernoulli("z", 0.5, shape=21).sum(), observed=1.0),
            "21 discrete parameters that depend on one another",
        ),
        (lambda: pm.Normal("y", observed=1.0), "no free variable"),
    ],
)
def test_what_it_cannot_take_is_refused_at_once(variable, message):
    with pm.Model() as model:
        variable()
    with pytest.raises(tb.InputError, match=message):
        tb.reference(model)
