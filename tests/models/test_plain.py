"""Each family's ``plain`` can be pasted into a notebook, and is the model that it claims to be.

The density identity, log joint = log posterior + log evidence at every point, holds a model to
both the exact posterior and the exact evidence, with no sampling.
"""

import ast
import builtins
import importlib
import inspect
import pkgutil
import symtable

import numpy as np
import pymc as pm
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density

MOST_LINES = 15
MODULES = {
    name: importlib.import_module(f"twinbayes.models.{name}")
    for _, name, _ in pkgutil.iter_modules(tb.models.__path__)
    if not name.startswith("_")
}
PLAIN = {
    f"{name}.{key}".removesuffix(".plain"): function
    for name, module in MODULES.items()
    for key, function in vars(module).items()
    if key.split("_")[0] == "plain"
}

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 3)) + 1
Y = X @ [1.5, 0, -0.3] + 2 + RNG.normal(size=12)
ROWS, MEAN = X[:, :2], np.array([0.5, -1.0])
COV, SCALE = np.array([[1.5, 0.4], [0.4, 0.7]]), np.array([[0.8, -0.3], [-0.3, 0.5]])
COUNTS, ALPHA = np.array([4, 0, 7]), np.array([0.7, 2.0, 3.0])
LOGIT_MEAN, LOGIT_COV = np.array([0.3, 0, -0.5]), np.diag([1, 2, 0.5]) + 0.3
GAME = tb.cases.number_game([16, 8])
KUMARASWAMY = tb.Prior(
    lambda x: np.log(2 * 5 * x) + 4 * np.log1p(-(x**2)),
    lambda name, **shape: pm.Kumaraswamy(name, 2, 5, **shape),
)

# The arguments of each plain model, and the case that it should equal.
TWINS = {
    "any_prior": ((6, 3, 2, 5), tb.cases.coin(6, 3, prior=KUMARASWAMY)),
    "categorical": ((COUNTS, ALPHA), tb.cases.categorical(COUNTS, prior=ALPHA)),
    "coin": ((6, 3, 2, 5), tb.cases.coin(6, 3, prior=(2, 5))),
    "early_stopping": (
        (X, Y, 0.01, 9, 0.7),
        tb.cases.early_stopping(X, Y, step_size=0.01, steps=9, noise_sd=0.7),
    ),
    "elastic_net": (
        (X, Y, 0.5, 2, 0.7),
        tb.cases.regression(X, Y, prior=tb.priors.elastic_net(0.5, 2), noise_sd=0.7),
    ),
    "g_prior": ((X, Y, 0.8), tb.cases.regression(X, Y, prior=tb.priors.zellner_siow(0.8))),
    "hierarchical_binomial": (
        (COUNTS, COUNTS + 5),
        tb.cases.hierarchical_binomial(COUNTS, COUNTS + 5),
    ),
    "logistic": ((X, Y > 3, 2), tb.cases.logistic(X, Y > 3, stats.norm(0, 2))),
    "regression": (
        (X, Y, 4, 0.5),
        tb.cases.regression(X, Y, prior=tb.priors.student_t(4, 0.5), noise_prior="jeffreys"),
    ),
    "t_test": ((Y, 0.5), tb.cases.t_test(Y, scale=0.5)),
    "t_test.plain_two_samples": ((Y[:5], Y[5:], 0.5), tb.cases.t_test(Y[:5], Y[5:], 0.5)),
    "lasso": ((X, Y, 0.5, 0.7), tb.cases.lasso(X, Y, prior_scale=0.5, noise_sd=0.7)),
    "logistic_normal": (
        (COUNTS, LOGIT_MEAN, LOGIT_COV),
        tb.cases.categorical(COUNTS, prior=tb.priors.logistic_normal(LOGIT_MEAN, cov=LOGIT_COV)),
    ),
    "logit_normal": ((6, 3, 0.4, 2), tb.cases.coin(6, 3, prior=tb.priors.logit_normal(0.4, 2))),
    "mixture": (
        (6, 3, [0.3, 0.7], [20, 2], [10, 5]),
        tb.cases.coin(6, 3, prior=tb.priors.mixture([(20, 10), (2, 5)], [0.3, 0.7])),
    ),
    "normal_mean": (
        (ROWS, COV, MEAN, SCALE),
        tb.cases.normal_mean(ROWS, cov=COV, prior_mean=MEAN, prior_cov=SCALE),
    ),
    "normal_precision": (
        (ROWS, MEAN, 4, SCALE),
        tb.cases.normal_precision(ROWS, mean=MEAN, nu=4, scale=SCALE),
    ),
    "normal_wishart": (
        (ROWS, MEAN, 0.3, 4, SCALE),
        tb.cases.normal_wishart(ROWS, prior_mean=MEAN, kappa=0.3, nu=4, scale=SCALE),
    ),
    "number_game": (([16, 8], GAME.data["prior"].members, GAME.data["prior"].probabilities), GAME),
    "poisson": ((COUNTS, 3, 2, ALPHA), tb.cases.poisson(COUNTS, prior=(3, 2), exposure=ALPHA)),
    "ridge": ((X, Y, 2, 0.7), tb.cases.ridge(X, Y, prior_sd=2, noise_sd=0.7)),
}


def pasted(name):
    """The function as a notebook has it, after importing only NumPy and PyMC."""
    notebook = {"np": np, "pm": pm}
    exec(inspect.getsource(PLAIN[name]), notebook)
    return notebook[PLAIN[name].__name__]


def global_names(scope):
    names = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return names.union(*map(global_names, scope.get_children()))


def log_joint(model, points):
    """By PyMC's own route, without the Jacobians of its transforms."""
    model.rvs_to_initial_values = dict.fromkeys(model.free_RVs)  # the next line refuses any
    logp = remove_value_transforms(model).compile_logp(mode="FAST_COMPILE")
    rows = [dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True)]
    if "z" not in model:
        return np.array([logp(row) for row in rows])
    # The softmax ignores a shift of z, so the shift is integrated out. Πθ is the Jacobian.
    shifts, step = np.linspace(-10, 14, 97, retstep=True)
    logs = np.log(points["theta"])
    on_line = [[logp({"z": z + shift}) for shift in shifts] for z in logs]
    return special.logsumexp(on_line, b=step, axis=1) - logs.sum(axis=1)


@pytest.mark.parametrize("name", MODULES)
def test_a_file_opens_with_plain_or_says_whose_part_it_is(name):
    tree = ast.parse(inspect.getsource(MODULES[name]))
    first = next(node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    assert first.name == "plain" or ast.get_docstring(tree).startswith("A part of ")


@pytest.mark.parametrize("name", PLAIN)
def test_it_is_one_short_block_that_needs_only_numpy_and_pymc(name):
    source = inspect.getsource(PLAIN[name])
    nodes = list(ast.walk(ast.parse(source)))
    (block,) = (node for node in nodes if isinstance(node, ast.With))
    assert block.end_lineno - block.lineno + 1 <= MOST_LINES
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)
    used = global_names(symtable.symtable(source, name, "exec"))
    assert used - set(dir(builtins)) <= {"np", "pm", pasted(name).__name__}


SLOW = {"elastic_net", "logistic", "logistic_normal", "mixture"}  # to integrate, or to compile


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in TWINS]
)
def test_it_has_the_exact_posterior_and_evidence_and_the_fast_twins_density(name):
    arguments, case = TWINS[name]
    model, points = pasted(name)(*arguments), case.exact.draw(8, seed=1)
    points = {key: x for key, x in points.items() if key not in case.exact.derived}
    found = log_joint(model, points)
    exact = case.exact.log_density(points) + case.exact.log_evidence.value
    assert found == pytest.approx(exact, abs=1e-8)
    assert found == pytest.approx(compile_density(case.model).log_joint(points), abs=1e-8)
    for variable in model.basic_RVs + model.deterministics:
        assert len(model.named_vars_to_dims.get(variable.name, ())) == variable.ndim


def test_the_identity_finds_a_rate_taken_for_a_scale():
    _, case = TWINS["lasso"]
    points = case.exact.draw(8, seed=1)
    gap = log_joint(pasted("lasso")(X, Y, 1 / 0.5, 0.7), points) - case.exact.log_density(points)
    assert np.ptp(gap) > 0.1


def test_the_number_game_starts_on_a_possible_hypothesis():
    model = pasted("number_game")([25], *TWINS["number_game"][0][1:])  # not the likeliest a priori
    assert 25 in np.flatnonzero(GAME.data["prior"].members[model.initial_point()["h"]])


@pytest.mark.parametrize("name", ["normal_precision", "normal_wishart"])
def test_a_fractional_nu_is_refused_and_not_rounded(name):
    *before, _, scale = TWINS[name][0]
    with pytest.raises(ValueError, match="would drop its fraction"):
        pasted(name)(*before, 2.5, scale)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["elastic_net", "logistic_normal", "normal_wishart"])
def test_its_own_draws_pass(name):
    """These three have transforms or a parametrisation that the identity does not exercise."""
    arguments, case = TWINS[name]
    assert tb.check(case, model=pasted(name)(*arguments), seed=1, level=1e-4).verdict == "pass"
