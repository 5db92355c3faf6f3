"""A user's own model, as formulas."""

from xml.etree import ElementTree

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from twinbayes._check.report.formulas import formulas_of
from twinbayes._records.typeset import mathml


def read(latex):
    """What a reader sees, without the spaces."""
    page = ElementTree.fromstring(f"<p>{mathml(latex)}</p>")
    return "".join("".join(page.itertext()).split()).replace("∼", "~")


def test_a_hierarchical_model_is_written_out():
    with pm.Model(coords={"school": range(3)}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        z = pm.Normal("z", dims="school")
        theta = pm.Deterministic("theta", mu + tau * z, dims="school")
        pm.Poisson("y", pt.exp(theta[pm.Data("group", [0, 2])]), observed=[1, 2])
    steps = formulas_of(model)
    assert [read(step.formula) for step in steps] == [
        "μ~Normal(mu=0,sigma=5)",
        "τ~HalfCauchy(beta=5)",
        "z~Normal(mu=0,sigma=1)",
        "θ=μ+τ·z",
        "y~Poisson(mu=exp(θ[group]))",
    ]
    assert [step.words for step in steps[-2:]] == ["by school", "observed"]


def test_a_parameter_that_pymc_converts_is_named_as_what_it_has_become():
    with pm.Model() as model:
        pm.Gamma("g", 2, beta=10), pm.Normal("n", 0, tau=4)
    gamma, normal = (read(step.formula) for step in formulas_of(model))
    assert (gamma, normal) == ("g~Gamma(alpha=2,scale=0.1)", "n~Normal(mu=0,sigma=0.5)")


def test_a_truncated_distribution_shows_what_is_cut():
    with pm.Model() as model:
        pm.Truncated("s", pm.Cauchy.dist(0, 2), lower=1)
    expected = "s~Truncated(Cauchy(alpha=0,beta=2),lower=1,upper=∞)"
    assert read(formulas_of(model)[0].formula) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (lambda a, b: a - (b + 1), "a−(b+1)"),
        (lambda a, b: (a + b) * -2, "(a+b)·(−2)"),
        (lambda a, b: -(a - b), "−(a−b)"),
        (lambda a, b: a[1:] - a[:-1], "a[1:]−a[:−1]"),
        (lambda a, b: np.eye(3)[:2] @ a, "data2×3a"),
        (lambda a, b: pt.sort(a) + b, "f(a)+b"),
        (lambda a, b: sum(a * b for _ in range(50)), "f(a,b)"),
    ],
)
def test_expressions_keep_their_meaning(expression, expected):
    with pm.Model() as model:
        pm.Deterministic("c", expression(pm.Normal("a", shape=3), pm.Normal("b")))
    assert read(formulas_of(model)[-1].formula) == f"c={expected}"


@pytest.mark.parametrize("name", ["1|g_sigma", "<b>x<b>", r"\href{x}{y}", "50% & $5 #1", "x_"])
def test_names_stay_text(name):
    with pm.Model() as model:
        pm.Flat(name)
    assert read(formulas_of(model)[0].formula).startswith(name.replace(" ", "") + "~Flat")
