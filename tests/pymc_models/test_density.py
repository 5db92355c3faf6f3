import numpy as np
import pymc as pm
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes._pymc import compile_density


def location(data=1.0, sd=2.0, family=pm.Normal):
    with pm.Model() as model:
        family("y", pm.Normal("mu", 0, sd), 1, observed=pm.Data("data", data))
    return model


def shares_code(one, other):
    token = compile_density(one).cached("token", object)
    return compile_density(other).cached("token", object) is token


def test_new_data_reuse_the_machine_code_and_change_the_answer():
    points = np.array([[-1.0], [0.5]])
    densities = [compile_density(location(data)) for data in (1.0, 3.0)]
    assert densities[0].native[0] is densities[1].native[0]
    for density, data in zip(densities, (1.0, 3.0), strict=True):
        mu = points[:, 0]
        values, gradients = density.log_density_and_gradient(points)
        assert values == pytest.approx(stats.norm.logpdf(mu, 0, 2) + stats.norm.logpdf(data, mu))
        assert gradients[:, 0] == pytest.approx(data - mu - mu / 4)


@pytest.mark.parametrize("change", [{"sd": 3.0}, {"family": pm.Laplace}, {"data": np.ones(2)}])
def test_another_constant_distribution_or_shape_is_another_structure(change):
    assert shares_code(location(), location(data=5.0))
    assert not shares_code(location(), location(**change))


def test_bounds_transforms_and_potentials_are_structure():
    def bounded(upper=1, potential=False, **options):
        with pm.Model() as model:
            x = pm.Uniform("x", 0, upper, **options)
            if potential:
                pm.Potential("tilt", x)
        return model

    assert shares_code(bounded(), bounded())
    for change in ({"upper": 2}, {"potential": True}, {"default_transform": None}):
        assert not shares_code(bounded(), bounded(**change))


def test_data_that_set_a_length_are_structure():
    def of_length(length):
        with pm.Model() as model:
            pm.Normal("x", shape=(pm.Data("length", np.int32(length)),))
        return model

    assert [compile_density(of_length(n)).size for n in (2, 3)] == [2, 3]
    assert not shares_code(of_length(2), of_length(3))


def test_a_density_keeps_its_data_when_the_model_gets_others():
    model, point = location(1.0), np.zeros((1, 1))
    before = compile_density(model)
    pm.set_data({"data": 2.5}, model=model)
    after = compile_density(model)
    assert (before.current, after.current) == (False, True)
    assert before.log_density(point) - after.log_density(point) == pytest.approx((2.5**2 - 1) / 2)


def test_transforms_invert_also_where_a_bound_is_another_variable():
    with pm.Model() as model:
        top = pm.HalfNormal("top")
        pm.Deterministic("share", pm.Uniform("x", 0, top) / top)
        pm.Dirichlet("simplex", np.ones(3))
    density = compile_density(model)
    points = np.random.default_rng(1).normal(size=(5, density.size))
    draws = density.constrain(points)
    assert draws["share"] == pytest.approx(1 / (1 + np.exp(-points[:, 1])))
    assert density.unconstrain(draws) == pytest.approx(points)
    expected = stats.halfnorm.logpdf(draws["top"]) - np.log(draws["top"]) + np.log(2)
    assert density.log_joint(draws) == pytest.approx(expected)


def test_a_model_of_many_variables_can_be_interpreted():
    with pm.Model() as model:
        names = [pm.Normal(f"x{i}").name for i in range(40)]
    log_joint = compile_density(model).log_joint({name: np.ones(1) for name in names})
    assert log_joint == pytest.approx(40 * stats.norm.logpdf(1))


def test_the_rounding_bound_covers_the_true_error_and_is_small_where_that_is():
    def error_and_bound(tosses):
        with pm.Model() as model:
            pm.Binomial("heads", tosses, pm.Uniform("theta"), observed=tosses // 2)
        density, half = compile_density(model), {"theta": np.array([0.5])}
        exact = np.log(stats.binom.pmf(tosses // 2, tosses, 0.5))
        return abs(density.log_joint(half)[0] - exact), density.log_joint_rounding(half)[0]

    error, bound = error_and_bound(2 * 10**9)
    assert 1e-9 < error < 20 * bound
    assert error_and_bound(10)[1] < 1e-12


def test_supports_are_known_for_finite_discrete_variables_only():
    with pm.Model() as model:
        pm.Categorical("k", pm.Dirichlet("p", np.ones(3)))
        pm.DiscreteUniform("day", 3, 9)
        pm.Binomial("some", pm.Poisson("n", 3), 0.5)
    unknown = [np.nan, np.nan]
    expected = [unknown, unknown, [0, 2], [3, 9], unknown, unknown]
    np.testing.assert_array_equal(compile_density(model).supports(), expected)


def test_what_a_custom_density_closes_over_is_structure():
    settings, point = {"sd": 1.0}, {"x": np.ones(1)}
    with pm.Model() as model:
        pm.CustomDist(
            "x",
            logp=lambda x: pm.logp(pm.Normal.dist(0, settings["sd"]), x),
        )
    for settings["sd"] in (1.0, 2.0):
        expected = stats.norm.logpdf(1, 0, settings["sd"])
        assert compile_density(model).log_joint(point) == pytest.approx(expected)


def test_a_minibatch_is_refused():
    with pm.Model() as model:
        pm.Normal(
            "y", pm.Normal("mu"), observed=pm.Minibatch(np.ones(9), batch_size=3), total_size=9
        )
    with pytest.raises(tb.InputError, match="Minibatch"):
        compile_density(model)


def test_only_a_model_is_taken():
    with pytest.raises(tb.InputError, match=r"give a pm\.Model"):
        compile_density("model")


def test_a_large_matrix_gives_a_batch_what_it_gives_each_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 800)) / 30, rng.poisson(1, 600)
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(pm.Data("X", X) @ pm.Normal("w", shape=800)), observed=y)
    for scale in (1, 0.5):
        pm.set_data({"X": scale * X}, model)
        density, w = compile_density(model), rng.normal(size=(150, 800))
        assert density._batched
        rates = np.exp(w @ X.T * scale)
        expected = stats.poisson.logpmf(y, rates).sum(1) + stats.norm.logpdf(w).sum(1)
        w[-1] = np.nan  # which must spoil no other row
        values, gradients = density.log_density_and_gradient(w)
        np.testing.assert_allclose(values[:-1], expected[:-1], rtol=1e-12)
        np.testing.assert_allclose(gradients[:-1], ((y - rates) @ X * scale - w)[:-1], atol=1e-10)
        np.testing.assert_allclose(density.log_density(w[:1]), values[:1], rtol=1e-12)
        assert not np.isfinite(values[-1])
