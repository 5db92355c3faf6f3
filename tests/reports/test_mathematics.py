"""The model that a report shows is the case's own, whatever its options."""

import inspect
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pymc as pm
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import twinbayes as tb
from twinbayes._records.typeset import mathml

RNG = np.random.default_rng(1)
X, Y = RNG.normal(1, 1, size=(6, 2)), RNG.normal(size=6)
COUNTS, ROWS = np.array([3, 0, 4]), RNG.normal(size=(5, 2))
EARLIER = tb.cases.ridge(X[:3], Y[:3], prior_sd=2, noise_sd=0.7).exact.posterior
TOSSES = {"heads": 3, "tails": 2, "tosses": np.array([1, 1, 0, 1, 0])}
TABLE = {"X": X, "y": Y, "noise_sd": 0.7, "a": 2, "b": 3, "intercept_mean": 1, "intercept_sd": 4}
KNOWN, UNKNOWN = {"noise_sd": 0.7}, {"noise_prior": (2, 3)}
cases, priors = tb.cases, tb.priors

# Each case, the arguments of the source that it shows, and LaTeX that it must and must not have.
VARIANTS = {
    "coin": (
        cases.coin(3, 2, prior=(2, 5)),
        TOSSES | {"a": 2, "b": 5},
        [r"{Beta}(2, 5)", r"{Beta}(5, 7)", r"\binom"],
        [],
    ),
    "coin, a sequence": (
        cases.coin(3, 2, sequence=True),
        TOSSES | {"a": 1, "b": 1},
        [],
        [r"\binom", "Binomial"],
    ),
    "coin, any prior": (cases.coin(3, 2, prior=stats.triang(0.5)), TOSSES, ["triang"], ["Beta"]),
    "coin, a mixture": (
        cases.coin(3, 2, prior=priors.mixture([(1, 2), (9, 8)], [0.25, 0.75])),
        TOSSES | {"weights": [0.25, 0.75], "a": [1, 9], "b": [2, 8]},
        [r"0.75\,\operatorname{Beta}(9, 8)"],
        [r"\delta"],
    ),
    "categorical, a sequence": (
        cases.categorical(COUNTS, prior=0.5, sequence=True),
        {"counts": COUNTS, "alpha": 0.5},
        ["(3.5, 0.5, 4.5)"],
        ["N!"],
    ),
    "categorical, a mixture": (
        cases.categorical(COUNTS, prior=priors.mixture([1, 5])),
        {"counts": COUNTS, "weights": [0.5, 0.5], "alphas": np.outer([1, 5], np.ones(3))},
        ["(5, 5, 5)", "N!"],
        [],
    ),
    "poisson": (
        cases.poisson(COUNTS, prior=(2, 1), exposure=0.5),
        {"counts": COUNTS, "a": 2, "b": 1, "exposure": 0.5},
        ["{Gamma}(9, 2.5)"],
        [],
    ),
    "poisson, a mixture": (
        cases.poisson(COUNTS, prior=priors.mixture([(2, 1), (5, 4)])),
        {"counts": COUNTS, "weights": [0.5, 0.5], "a": [2, 5], "b": [1, 4], "exposure": 1},
        ["{Gamma}(5, 4)"],
        [],
    ),
    "ridge, no intercept": (
        cases.ridge(X, Y, prior_sd=2, **KNOWN, intercept=None),
        TABLE | {"prior_sd": 2},
        ["{Normal}(0, 2^2)", "{Normal}(X w, 0.7^2 I)"],
        [r"\alpha", "n - 1"],
    ),
    "ridge, unknown noise": (
        cases.ridge(X, Y, prior_sd=2, prior_mean=0.5, **UNKNOWN),
        TABLE | {"prior_sd": 2, "prior_mean": 0.5},
        [r"{Normal}(0.5, 2^2 \, \sigma^2)", "{InverseGamma}(2, 3)", "a + (n - 1)/2"],
        [],
    ),
    "ridge, a normal intercept": (
        cases.ridge(X, Y, prior_sd=[2, 3], **UNKNOWN, intercept=(1, 4)),
        TABLE | {"prior_sd": np.array([2, 3])},
        [r"{Normal}(1, 4^2 \, \sigma^2)", r"{Normal}(0, \tau_j^2 \, \sigma^2)"],
        ["n - 1"],
    ),
    "early stopping, no intercept": (
        cases.early_stopping(X, Y, step_size=0.01, steps=5, **UNKNOWN, intercept=None),
        TABLE | {"step_size": 0.01, "steps": 5},
        [r"\eta = 0.01", "InverseGamma"],
        [r"\alpha"],
    ),
    "lasso, unknown noise": (
        cases.lasso(X, Y, prior_scale=2, **UNKNOWN),
        TABLE | {"prior_scale": 2},
        [r"{Laplace}(0, 2 \, \sigma)"],
        [],
    ),
    "regression": (
        cases.regression(X, Y, prior=priors.student_t(4, 2), **KNOWN, intercept=(1, 4)),
        TABLE,
        ["df=4", "{Normal}(1, 4^2)"],
        [],
    ),
    "ridge, an unknown sd": (
        cases.ridge(X, Y, prior_sd=stats.halfnorm(), noise_prior="jeffreys"),
        TABLE,
        [r"p(\sigma^2) = 1 / \sigma^2", r"p(y \mid \tau)", "a_n = (n - 1)/2"],
        ["b^a"],
    ),
    "a g-prior": (
        cases.regression(X, Y, prior=priors.g_prior(5), **KNOWN, intercept=None),
        TABLE | {"g": 5},
        ["g = 5"],
        ["InverseGamma", r"\gamma"],
    ),
    "Zellner and Siow's prior": (
        cases.regression(X, Y, prior=priors.zellner_siow(0.5)),
        TABLE | {"scale": 0.5},
        [r"{InverseGamma}(1/2, 0.5^2 \, n / 2)", r"p(y \mid g)"],
        [r"\gamma"],
    ),
}
OTHERS = [
    cases.regression(X, Y, prior=priors.zellner_siow(inclusion=0.5)),
    cases.regression(X[:, :0], Y, prior=priors.zellner_siow()),
    cases.regression(X, Y, prior=priors.horseshoe(stats.halfcauchy()), noise_prior="jeffreys"),
    cases.regression(X, Y, prior=priors.student_t(4, 1), **UNKNOWN),
    cases.lasso(X, Y, prior_scale=stats.halfcauchy(), noise_prior="jeffreys"),
    cases.t_test(Y),
    cases.t_test(Y, prior=stats.norm(0.4, 0.2), alternative="greater"),
    cases.regression(X, Y, prior=priors.zellner_siow(inclusion=0.5, terms=["a", "a"])),
    cases.hierarchical_normal(Y, groups=[*"aabbcc"], mean_prior="flat", scale_prior=1, **UNKNOWN),
    cases.logistic(X, Y > 0),
    cases.hierarchical_normal(Y, np.ones(6), mean_prior="flat", scale_prior=stats.halfcauchy()),
    cases.hierarchical_binomial(COUNTS, COUNTS + 2),
    cases.coin(3, 2, prior=priors.mixture([priors.point_mass(0.5), (1, 1)])),
    cases.categorical(COUNTS, prior=priors.logistic_normal()),
    cases.poisson(COUNTS, prior=stats.lognorm(1)),
    cases.number_game([16, 8]),
    cases.normal_mean(ROWS, cov=1, prior_mean=0, prior_cov=2),
    cases.normal_precision(ROWS, mean=0, nu=2.5, scale=1),
    cases.normal_wishart(ROWS, prior_mean=0, kappa=1e-7, nu=3, scale=1),
    cases.ridge(X[3:], Y[3:], prior=EARLIER),
    cases.ridge(cases.in_chunks([(X, Y)]), prior_sd=1, **KNOWN),
    cases.ridge(X[:, :0], Y, prior_sd=1, **KNOWN),
    cases.lasso(X, Y, prior_scale=[1, 2], **KNOWN, intercept=(0, 1)),
    cases.regression(X, Y, prior=priors.horseshoe(0.5), **KNOWN),
    cases.regression(X, Y, prior=priors.spike_and_slab(2), **KNOWN, intercept=None),
]


def latex_of(case):
    return " ".join(step.formula for step in case.exposition.model + case.exposition.derivation)


def shown_model(case, arguments):
    """Paste the source into an empty notebook, and call it."""
    notebook = {"np": np, "pm": pm}
    exec(case.exposition.source, notebook)
    given = {"prior": case.data.get("prior_sd", case.data.get("prior"))} | arguments
    return notebook["plain"](
        **{x: given[x] for x in inspect.signature(notebook["plain"]).parameters}
    )


def log_joint(model, point):
    model, jacobian = remove_value_transforms(model), 0.0
    if "noise_variance" in model.named_vars:
        point, jacobian = point | {"noise_variance": point["noise_sd"] ** 2}, 2 * point["noise_sd"]
        jacobian = np.log(jacobian)
    if "log_noise_variance" in model.named_vars and "log_noise_variance" not in point:
        point = point | {"log_noise_variance": 2 * np.log(point["noise_sd"])}
        jacobian = np.log(2 / point["noise_sd"])
    values = {variable.name: point[variable.name] for variable in model.value_vars}
    return model.compile_logp(mode="FAST_COMPILE")(values) + jacobian


@pytest.mark.parametrize("name", VARIANTS)
def test_the_formulas_follow_the_options(name):
    case, _, present, absent = VARIANTS[name]
    assert [piece for piece in present if piece not in latex_of(case)] == []
    assert [piece for piece in absent if piece in latex_of(case)] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_the_source_shown_has_the_density_of_the_exact_answer(name):
    case, arguments, *_ = VARIANTS[name]
    point = {variable: values[0] for variable, values in case.exact.draw(1, seed=1).items()}
    exact = case.exact.log_density(point) + case.exact.log_evidence.value
    assert log_joint(shown_model(case, arguments), point) == pytest.approx(exact, abs=1e-6)


@pytest.mark.slow
def test_a_subset_of_the_columns_has_the_g_prior_of_those_columns():
    arguments = TABLE | {"g": 5, "inclusion": 0.5}
    some = cases.regression(X, Y, prior=priors.g_prior(5, 0.5), **KNOWN)
    first = cases.regression(X[:, :1], Y, prior=priors.g_prior(5), **KNOWN).exact
    point = {"intercept": 0.3, "included": np.array([1, 0]), "slab": np.array([0.4, 1.5])}
    of_first = (
        first.log_density({"intercept": 0.3, "w": np.array([0.4])}) + first.log_evidence.value
    )
    expected = of_first + np.log(0.25) + stats.norm.logpdf(1.5)
    assert log_joint(shown_model(some, arguments), point) == pytest.approx(expected, abs=1e-6)


def test_an_earlier_posterior_is_shown_as_the_prior():
    case = cases.ridge(X[3:], Y[3:], prior=EARLIER)
    arguments = {"X": EARLIER.design(X[3:]), "y": Y[3:], "m": EARLIER.mean, **KNOWN}
    model = shown_model(case, arguments | {"P": EARLIER.root.T @ EARLIER.root})
    point = case.exact.mean
    exact = case.exact.log_density(point) + case.exact.log_evidence.value
    assert log_joint(model, {"w": EARLIER.join(point)}) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("case", [case for case, *_ in VARIANTS.values()] + OTHERS)
def test_every_formula_is_typeset_and_every_source_is_python(case):
    shown = case.exposition
    assert shown.model
    assert shown.derivation
    for step in shown.model + shown.derivation:
        text = "".join(ElementTree.fromstring(f"<p>{mathml(step.formula)}</p>").itertext())
        assert text.strip()
        assert not set(text) & set("\\^_&")
    compile(shown.source, "plain", "exec")


def test_a_case_of_ones_own_does_not_borrow_a_familys_mathematics():
    ours = cases.coin(3, 2)
    assert ours.exposition.source == inspect.getsource(tb.models.coin.plain).rstrip()
    assert tb.Case("coin", build=lambda: ours.model).exposition is None
    assert replace(ours, build=lambda: ours.model).exposition is None
    assert replace(ours, description="Another.").exposition == ours.exposition
