"""A model that is written with pymc.dims works as its plain form does."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.xtensor as ptx
import pytest
import xarray as xr
from pymc.dims.distributions import transforms
from scipy import stats

import twinbayes as tb
from twinbayes._pymc import compile_density, graphs
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.dims_models import uses_dims

COORDS = {"g": [*"abc"], "k": [0, 1], "k2": [0, 1], "obs": range(4)}
Y = xr.DataArray([0.3, 1.2, 0.8, 1.9], dims="obs")
TABLE = xr.DataArray([[1.0, 2.0], [3.0, 4.0], [5.0, 7.0]], dims=("g", "k"))


class Doubled(transforms.DimTransform):
    name = "doubled"

    def forward(self, value, *inputs):
        return 2 * value

    def backward(self, value, *inputs):
        return value / 2

    def log_jac_det(self, value, *inputs):
        return ptx.zeros_like(value) - np.log(2)


def hierarchy():
    group = pmd.Data("group", np.array([0, 1, 2, 0]), dims="obs")
    z = pmd.ZeroSumNormal("z", core_dims="g")
    theta = pmd.Deterministic("theta", pmd.Normal("mu") + pmd.HalfCauchy("tau", 1) * z)
    noise = pmd.HalfStudentT("noise", 4, 1)
    pmd.Normal("y", theta.isel(g=group), noise, observed=pmd.Data("values", Y))
    pmd.Potential("tilt", -(theta**2))


def transposed():
    x = pmd.Normal("x", TABLE, pmd.Gamma("s", 2, 1, dims="k"), dims=("k", "g"))
    pmd.HalfCauchy("h", TABLE, dims=("k", "g"))
    pmd.Normal("y", x, 1, observed=TABLE, dims=("g", "k"))


def bounded():
    pmd.Uniform("u", 0, TABLE, dims=("k", "g"))
    pmd.TruncatedNormal("t", 0, 1, lower=0.5)
    pmd.Beta("p", 2, 3, dims="g")
    pmd.VonMises("angle", 0, 1)
    pmd.Normal("d", dims="g", transform=Doubled())
    pmd.Normal("c", dims="g", transform=transforms.IntervalTransform(-1, 2))


def multivariate():
    p = pmd.Dirichlet("p", TABLE, core_dims="g", dims=("g", "k"))
    pmd.Categorical("c", p, core_dims="g", observed=xr.DataArray([0, 2], dims="k"))
    cov = xr.DataArray([[1.0, 0.3], [0.3, 2.0]], dims=("k", "k2"))
    m = pmd.MvNormal("m", TABLE, cov, core_dims=("k", "k2"))
    pmd.MvNormal("y", m, cov, core_dims=("k", "k2"), observed=TABLE, dims=("k", "g"))


def censored():
    dist = pmd.Normal.dist(pmd.Normal("mu"), 1)
    pmd.Censored("y", dist, upper=1.2, observed=Y.clip(max=1.2), dims="obs")


def custom():
    def logp(value, b):
        return -((value - b.sum("g")) ** 2) / 2 - np.log(2 * np.pi) / 2

    def around_sum(b, extra_dims):
        return pmd.Normal.dist(b.sum("g"), dim_lengths=extra_dims)

    def dist(mu, extra_dims):
        return pmd.Normal.dist(mu, 2.0, dim_lengths=extra_dims) + 1

    b = pmd.CustomDist("b", pmd.Normal("mu"), dist=dist, dims="g")
    pmd.CustomDist("y", b, dist=around_sum, logp=logp, observed=Y, dims="obs")
    pmd.CustomDist("w", b, logp=lambda w, b: -abs(w - b) - np.log(2), dims=("k", "g"))


def among_plain_variables():
    b = pm.Normal("b", dims="g")
    total = pmd.Deterministic("total", pmd.as_xtensor(b, dims=("g",)).sum("g"))
    pm.Normal("y", total.values, observed=Y.values)


def built(write):
    with pm.Model(coords=COORDS) as model:
        write()
    return model


@pytest.mark.parametrize(
    "write",
    [hierarchy, transposed, bounded, multivariate, censored, custom, among_plain_variables],
    ids=lambda f: f.__name__,
)
def test_the_plain_form_has_the_density_and_the_variables_that_pymc_gives(write):
    model = built(write)
    plain, _ = as_pymc(model)
    assert not uses_dims(plain)
    assert as_pymc(plain)[0] is plain
    density = compile_density(plain)
    draw = density.constrain(density.initial_point(seed=1)[None])
    theirs = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
    logps = pm.logprob.basic.transformed_conditional_logp(
        model.basic_RVs, rvs_to_values=model.rvs_to_values | theirs, rvs_to_transforms={}
    )
    others = graphs.substitute(model.potentials + model.deterministics, theirs)
    values = graphs.interpret(list(theirs.values()), logps + others)(
        *(draw[rv.name][0] for rv in theirs)
    )
    terms = len(logps) + len(model.potentials)
    assert density.log_joint(draw)[0] == pytest.approx(sum(x.sum() for x in values[:terms]))
    for x, value in zip(model.deterministics, values[terms:], strict=True):
        assert draw[x.name][0] == pytest.approx(value)
    # The draws of the user's own variables are enough.
    given = {rv.name: draw[rv.name][None] for rv in model.free_RVs}
    posterior = as_pymc(model, given)[1]["posterior"]
    for rv in plain.free_RVs:
        assert posterior[rv.name].values[0] == pytest.approx(draw[rv.name])


def location(sd=2.0):
    with pm.Model(coords=COORDS) as model:
        mu = pmd.Normal("mu", 0, pmd.Data("sd", np.array(sd)))
        pmd.Deterministic("twice", 2 * mu)
        pmd.Normal("y", mu, 1, observed=Y, dims="obs")
    return model


def log_evidence(sd=2.0):
    return stats.multivariate_normal(cov=np.eye(4) + sd**2).logpdf(Y.values)


@pytest.mark.slow
def test_every_function_takes_such_a_model():
    model = location()
    fit = tb.sampling.sample(model, seed=1)
    assert tb.check(model, idata=fit, seed=1, level=1e-4).verdict == "pass"
    assert tb.check(location(0.3), idata=fit, seed=1).verdict == "fail"
    found = [tb.log_evidence(model, fit, seed=1), tb.quadrature(model).log_evidence]
    for z in [*found, tb.reference(model, seed=1).log_evidence]:
        assert z.reliable
        assert z.value == pytest.approx(log_evidence(), abs=5 * z.se + 1e-6)
    assert tb.audit(model, seed=1, level=1e-4).verdict == "pass"
    assert tb.calibrate(model, replications=5, seed=1, level=1e-4).counts["failed"] == 0
    table = tb.sensitivity(model, {"sd": [1.0, 3.0]}, seed=1).table
    expected = [log_evidence(1.0), log_evidence(3.0)]
    assert np.all(np.abs(table["log_evidence"] - expected) < 5 * table["se"] + 1e-6)
