import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes._pymc import compile_density, interpret
from twinbayes.models.compression import compress

RNG = np.random.default_rng(1)
X = RNG.normal(50, 1, (1500, 3))
Y = 7 + X @ [1, -2, 0] + RNG.normal(size=1500)
FREE = {"prior_mean": 1, "prior_sd": 2, "noise_prior": (3, 4), "intercept": (1, 5)}
EARLIER = tb.cases.ridge(X[:3], Y[:3], **FREE).exact.posterior


@pytest.mark.parametrize("n", [1, 4, 1500])
def test_compression_keeps_every_sum_of_squares(n):
    b, w = 0.3, np.array([1.0, 2.0, -1.0])
    design = compress(X[1:n], Y[1:n], earlier=compress(X[:1], Y[:1]))
    first = b + design.origin @ np.append(w, -1)
    squeezed = np.linalg.norm(design.factor @ np.r_[first, w, -1])
    assert (design.n, squeezed) == (n, pytest.approx(np.linalg.norm(b + X[:n] @ w - Y[:n])))


def test_a_long_table_is_compressed_with_no_change_of_density():
    short, by_row, compressed = (
        tb.cases.ridge(X[:n], Y[:n], pointwise=pointwise, **FREE)
        for n, pointwise in [(1000, None), (1500, True), (1500, None)]
    )
    assert [len(case.model.observed_RVs) for case in (short, by_row, compressed)] == [1, 1, 0]
    assert max(data.get_value().size for data in compressed.model.data_vars) == 25
    points = short.exact.draw(10, seed=1)
    found, expected = (compile_density(c.model).log_joint(points) for c in (compressed, by_row))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "arguments",
    [
        {"prior_sd": 2, "noise_sd": 3, "intercept": None},
        FREE | {"intercept": "flat"},
        {"prior": EARLIER},
    ],
    ids=["known", "flat", "continued"],
)
def test_the_sampler_sees_a_standard_normal_with_the_right_jacobian(arguments):
    case = tb.cases.ridge(X[:20], Y[:20], **arguments)
    model = case.model
    density = compile_density(model)
    flat = np.random.default_rng(1).normal(size=(1, density.size))
    values = {slot.name: flat[0, slot.slice].reshape(slot.shape) for slot in density.slots}
    (found,) = interpret(model.value_vars, [model.logp()])(*values.values())
    expected = case.exact.log_evidence.value
    if (log_sd := values.pop("noise_sd", None)) is not None:
        expected += case.exact.marginals["noise_sd"].logpdf(np.exp(log_sd)) + log_sd
    expected += sum(stats.norm.logpdf(z).sum() for z in values.values())
    assert found == pytest.approx(expected, abs=1e-8)
    np.testing.assert_allclose(density.unconstrain(density.constrain(flat)), flat, atol=1e-9)


@pytest.mark.parametrize("arguments", [FREE, {"prior": EARLIER}], ids=["first", "continued"])
def test_the_twin_draws_from_its_prior(arguments):
    model = tb.cases.ridge(X[:20], Y[:20], **arguments).model
    draws = pm.draw(model.free_RVs, 2000, random_seed=1, mode="FAST_COMPILE")
    prior = tb.cases.ridge(X[:0], [], **arguments).exact
    chains = {
        rv.name: x.reshape(4, 500, *x.shape[1:])
        for rv, x in zip(model.free_RVs, draws, strict=True)
    }
    tb.testing.assert_matches(prior, chains)


@pytest.mark.parametrize("arguments", [FREE, {"prior": EARLIER}], ids=["first", "continued"])
def test_twins_of_one_shape_share_their_compiled_code(arguments):
    first, second = (tb.cases.ridge(X[k : k + 9], Y[k : k + 9], **arguments) for k in (0, 9))
    mark = compile_density(first.model).cached("mark", object)
    assert compile_density(second.model).cached("mark", object) is mark
