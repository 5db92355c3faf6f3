"""Advice is true or absent: each reparametrisation is applied, and each symmetry is confirmed."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes._verdict.funnels import find_funnels

LEVEL = 1e-4
TAU, MEAN, NU = 0.7, np.array([0.3, -1.0, 2.0]), 4.0
ROOT = np.linalg.cholesky(0.5 + 0.5 * np.eye(3))
START = pm.Normal.dist(1, 2)
VECTOR_START = pm.MvNormal.dist(np.zeros(3), np.eye(3))

EFFECTS = {  # each with the shape of z
    "Normal": (lambda tau: pm.Normal("x", MEAN, tau), (3,)),
    "StudentT": (lambda tau: pm.StudentT("x", NU, mu=MEAN, sigma=tau), (3,)),
    "Cauchy": (lambda tau: pm.Cauchy("x", MEAN, tau), (3,)),
    "Laplace": (lambda tau: pm.Laplace("x", MEAN, tau), (3,)),
    "Logistic": (lambda tau: pm.Logistic("x", MEAN, tau), (3,)),
    "LogNormal": (lambda tau: pm.LogNormal("x", MEAN, tau), (3,)),
    "HalfNormal": (lambda tau: pm.HalfNormal("x", tau, shape=3), (3,)),
    "ZeroSumNormal": (lambda tau: pm.ZeroSumNormal("x", tau, shape=3), (3,)),
    "MvNormal": (lambda tau: pm.MvNormal("x", MEAN, chol=tau * ROOT, shape=(2, 3)), (2, 3)),
    "MvStudentT": (lambda tau: pm.MvStudentT("x", NU, mu=MEAN, chol=tau * ROOT), (3,)),
    "walk": (lambda tau: pm.GaussianRandomWalk("x", 0.3, tau, init_dist=START, steps=3), (3,)),
    "heavy walk": (
        lambda tau: pm.RandomWalk(
            "x", init_dist=START, innovation_dist=pm.StudentT.dist(NU, mu=0.3, sigma=tau), steps=3
        ),
        (3,),
    ),
    "vector walk": (
        lambda tau: pm.MvGaussianRandomWalk(
            "x", mu=np.full(3, 0.3), chol=tau * ROOT, init_dist=VECTOR_START, steps=2
        ),
        (2, 3),
    ),
    "AR": (lambda tau: pm.AR("x", [0.3, 0.6], tau, constant=True, init_dist=START, steps=3), (3,)),
}


def applied(funnel, z, start, tau):
    """The effect, by the advice's own formula."""
    names = vars(np) | {
        "mean": MEAN,
        "drift": 0.3,
        "scale": tau,
        "chol": tau * ROOT,
        "start": start,
    }
    if "previous" not in funnel.formula:
        return eval(funnel.formula, names | {"z": z})
    x = list(start)
    for step in z:
        x.append(
            eval(
                funnel.formula,
                names | {"z": step, "constant": 0.3, "rho": [0.6], "previous": x[-1:]},
            )
        )
    return np.array(x)


@pytest.mark.slow
@pytest.mark.parametrize("name", EFFECTS)
def test_the_form_that_is_not_centred_has_the_same_prior(name):
    """Given the scale, the density of z must be that of the effect times the Jacobian."""
    effect, shape = EFFECTS[name]
    with pm.Model() as model:
        effect(pm.HalfNormal("tau"))
    (funnel,) = find_funnels(model)
    assert (funnel.effect, funnel.scale) == ("x", "tau")
    family, _, arguments = funnel.z.partition("(")
    prior = eval(
        f"pm.{family}.dist({arguments[:-1]}, shape={shape})",
        {"pm": pm, "eye": np.eye, "nu": NU, "k": 3},
    )
    rng, values = np.random.default_rng(1), [x.type() for x in (model["x"], prior)]
    scale = pm.pytensorf.pt.scalar()
    with pm.Model():
        ratio = pm.logp(effect(scale), values[0]).sum() - pm.logp(prior, values[1]).sum()
    log_ratio = pm.compile([scale, *values], ratio, mode="FAST_COMPILE")

    for tau in (TAU, 3 * TAU):
        z, start = rng.random(shape), rng.random((1, *shape[1:]))
        z -= z.mean() * (name == "ZeroSumNormal")
        x = applied(funnel, z, start, tau)
        log_jacobian = (z.size - (name == "ZeroSumNormal")) * np.log(tau)
        log_jacobian += np.log(x).sum() if name == "LogNormal" else 0
        log_jacobian += z.size / 3 * np.log(np.diag(ROOT)).sum() * ("chol" in funnel.formula)
        first = stats.norm(*(0, 1) if start.ndim > 1 else (1, 2)).logpdf(start).sum()
        expected = first * (x.size > z.size) - log_jacobian
        assert log_ratio(tau, x, z) == pytest.approx(expected, abs=1e-6)


def test_an_effect_with_no_such_form_gets_no_advice():
    with pm.Model() as model:
        tau, ordered = pm.HalfNormal("tau"), pm.distributions.transforms.ordered
        pm.TruncatedNormal("cut", 0, tau, lower=1)
        pm.Normal("rising", 0, tau * np.array([1, 2]), transform=ordered, initval=[0, 1])
        pm.Mixture("mixed", [0.5, 0.5], pm.Normal.dist([0, 1], tau))
        pm.GaussianRandomWalk("walk", sigma=1, init_dist=pm.Normal.dist(0, tau), steps=3)
        pm.StudentT("heavy", nu=tau, mu=0, sigma=pm.math.exp(pm.Normal("log_scale")))
    assert [(x.effect, x.scale) for x in find_funnels(model)] == [("heavy", "log_scale")]


def in_one_mode(model, fold):
    """The reference's own draws, kept only where ``fold`` is true of them."""
    reference = tb.reference(model, seed=1)
    draws = reference.draw(12_000, seed=1)
    kept = {name: x[fold(draws)][:4000].reshape(4, 1000, *x.shape[1:]) for name, x in draws.items()}
    result = tb.check(model, idata=kept, reference=reference, seed=1, level=LEVEL)
    assert result.verdict == "fail"
    assert "that no chain visits" in result.reason
    return result.reason


@pytest.mark.slow
def test_the_sign_of_a_factor_is_named_and_no_swap_is():
    rng = np.random.default_rng(1)
    y = rng.normal(np.outer([1.5, -1.0, 2.0], [1.0, -1.5, 0.7, 2.0]), 0.3)
    with pm.Model() as model:
        fitted = pm.Normal("W", shape=(3, 1)) @ pm.Normal("F", shape=(1, 4))
        pm.Normal("y", fitted, 0.3, observed=y)
    reason = in_one_mode(model, lambda draws: draws["W"][:, 2, 0] > 0)
    assert "W and F change sign together" in reason or "F and W change sign together" in reason
    assert "change places" not in reason


@pytest.mark.slow
def test_a_swap_names_all_that_must_move_with_it():
    y = np.random.default_rng(1).normal(np.repeat([-2, 4], 20), np.repeat([0.5, 1], 20))
    with pm.Model() as model:
        w, sd = pm.Beta("w", 2, 2), pm.HalfNormal("sd", shape=2)
        pm.NormalMixture("y", [w, 1 - w], pm.Normal("mu", 0, 5, shape=2), sd, observed=y)
    reason = in_one_mode(model, lambda draws: draws["mu"][:, 0] < draws["mu"][:, 1])
    assert "label switching" in reason
    assert all(part in reason for part in ("mu[0]", "mu[1]", "sd[0]", "sd[1]", "1 − w"))


@pytest.mark.slow
def test_modes_that_only_look_alike_get_no_symmetry():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", 0.05, 3) ** 2, 1, observed=[9.0])
    assert "density is the same" not in in_one_mode(model, lambda draws: draws["b"] > 0)
