"""The named posteriors: their references are of their models, and their functions agree."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, stats

import twinbayes as tb
from twinbayes._pymc import compile_density, graphs
from twinbayes.testing import targets
from twinbayes.testing._catalogue import TAGS
from twinbayes.testing._contract import densities_agree

LEVEL = 1e-4


def test_listing_them_does_not_load_pymc():
    code = "import sys, twinbayes as tb; print(len(tb.testing.targets()), 'pymc' in sys.modules)"
    count, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (int(count) >= 25, loaded) == (True, "False")


def test_every_tag_selects_some_and_an_unknown_one_is_refused():
    assert all(0 < len(targets(tag)) < len(targets()) for tag in TAGS)
    with pytest.raises(tb.InputError, match="no tag 'funel'"):
        targets("funel")


def test_the_functions_give_the_evidence_the_slope_and_the_parameter():
    coin = targets()["coin"]
    total = integrate.quad(lambda x: np.exp(coin.log_density([x])), -5, 5, points=[0.6])[0]
    assert total == pytest.approx(1 / 101)
    points = coin.initial_point(1, count=6).reshape(2, 3, 1)
    theta = coin.constrain(points)["theta"]
    assert coin.gradient(points)[..., 0] == pytest.approx(66 - 102 * theta)
    with pytest.raises(tb.InputError, match="has 1 coordinates"):
        coin.log_density([1.0, 2.0])


def test_right_points_match_and_shifted_ones_do_not():
    coin, theta = targets()["coin"], np.random.default_rng(1).beta(66, 36, (4, 1000, 1))
    points = np.log(theta / (1 - theta))
    assert coin.assert_matches(points).verdict == "pass"
    with pytest.raises(AssertionError, match="theta lie too high"):
        coin.assert_matches(points + 0.05)


def largest_stein_score(model, draws):
    """By parts, E[f′ + f ∂log p] = 0 along each coordinate; here f is 1 and tanh."""
    density = compile_density(model)
    x, values = density.unconstrain(draws), model.value_vars
    logp = graphs.stabilise(model.logp())
    gradient = graphs.interpret_batches(values, [], [graphs.gradient(logp, values)])
    parts = [x[:, slot.slice].reshape(-1, *slot.shape) for slot in density.slots]
    (slopes,) = gradient(parts, [])
    tanh = np.tanh((x - x.mean(axis=0)) / x.std(axis=0))
    terms = np.hstack([slopes, (1 - tanh**2) / x.std(axis=0) + tanh * slopes])
    return np.abs(terms.mean(axis=0) / stats.sem(terms)).max(), terms.shape[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in targets() if name != "logistic"])
def test_the_reference_is_of_the_model(name):
    target = targets()[name]
    assert ("large" in target.tags) == (target.size >= 30)
    draws = target.reference.draw((4, 1000), seed=1)
    tb.testing.assert_matches(target.reference, draws)
    if target.reference.log_density is not None:  # a family
        densities_agree(tb.Case(name, lambda: target.model, lambda: target.reference))
        return
    flat = {key: x.reshape(-1, *x.shape[2:]) for key, x in draws.items()}
    score, count = largest_stein_score(target.model, flat)
    assert score < stats.norm.isf(LEVEL / 2 / count)


def test_the_stein_score_finds_draws_of_another_posterior():
    target = targets()["banana"]
    draws = target.reference.draw(4000, seed=1)
    score, count = largest_stein_score(target.model, draws | {"a": 1.2 * draws["a"]})
    assert score > stats.norm.isf(LEVEL / 2 / count)


@pytest.mark.slow
def test_a_target_with_no_closed_form_has_the_evidence_of_its_quadrature():
    from twinbayes.testing._targets import ZOO

    found = targets()["logistic"].reference.log_evidence
    assert found.reliable
    assert abs(found.value - ZOO["logistic"]().log_evidence) < 4.5 * found.se
