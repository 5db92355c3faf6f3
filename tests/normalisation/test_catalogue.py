"""Every distribution that PyMC exports is classified, and the classification is true."""

from itertools import pairwise

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

from twinbayes._normalisation.catalogue import KINDS, Kind
from twinbayes._normalisation.factors import kinds_of
from twinbayes._pymc import compile_density, interpret
from twinbayes._runtime.pymc_internals import change_dist_size

BASE_CLASSES = {"Continuous", "Discrete", "Distribution", "SymbolicRandomVariable"}
START, EYE, THIRDS = pm.Normal.dist(), np.eye(2), np.full(3, 1 / 3)
NEIGHBOURS = 1 - np.eye(3, dtype=int)
UNIVARIATE = {
    "AsymmetricLaplace": {"kappa": 2.0, "mu": 0.0, "b": 1.5},
    "Bernoulli": [0.3],
    "Beta": [2.0, 3.0],
    "BetaBinomial": [2.0, 3.0, 7],
    "Binomial": [7, 0.3],
    "Categorical": [THIRDS],
    "Cauchy": [1.0, 2.0],
    "ChiSquared": [3.0],
    "DiscreteUniform": [-2, 5],
    "DiscreteWeibull": [0.7, 1.2],
    "ExGaussian": {"mu": 1.0, "sigma": 2.0, "nu": 3.0},
    "Exponential": [2.0],
    "Gamma": [2.0, 3.0],
    "Geometric": [0.3],
    "Gumbel": [1.0, 2.0],
    "HalfCauchy": [2.0],
    "HalfNormal": [2.0],
    "HalfStudentT": [3.0, 2.0],
    "HurdleNegativeBinomial": [0.6, 3.0, 2.0],
    "HurdlePoisson": [0.6, 3.0],
    "HyperGeometric": [20, 7, 9],
    "Interpolated": [np.array([-1.0, 0, 1]), np.array([1.0, 5, 2])],
    "InverseGamma": [2.0, 3.0],
    "Kumaraswamy": [2.0, 3.0],
    "Laplace": [1.0, 2.0],
    "LogNormal": [1.0, 0.7],
    "Logistic": [1.0, 2.0],
    "LogitNormal": [1.0, 0.7],
    "Lognormal": [1.0, 0.7],
    "Mixture": [[0.3, 0.7], [START, pm.Exponential.dist(2.0)]],
    "Moyal": [1.0, 2.0],
    "NegativeBinomial": [3.0, 2.0],
    "Normal": [1.0, 2.0],
    "NormalMixture": [[0.3, 0.7], [0.0, 2.0], [1.0, 3.0]],
    "OrderedLogistic": [0.3, [-1.0, 1.0]],
    "OrderedProbit": [0.3, [-1.0, 1.0]],
    "Pareto": [3.0, 1.0],
    "Poisson": [3.0],
    "Rice": [1.0, 2.0],
    "SkewNormal": {"alpha": 3.0, "mu": 1.0, "sigma": 2.0},
    "SkewStudentT": {"a": 3.0, "b": 2.0, "mu": 1.0, "sigma": 2.0},
    "StudentT": {"nu": 3.0, "mu": 1.0, "sigma": 2.0},
    "Triangular": {"lower": -1.0, "c": 0.0, "upper": np.pi},
    "Truncated": [pm.Gumbel.dist(1.0, 2.0), -1.0, 1.0],
    "TruncatedNormal": {"mu": 1.0, "sigma": 2.0, "lower": -1.0},
    "Uniform": [-1.0, 1.0],
    "VonMises": [1.0, 2.0],
    "Wald": {"mu": 2.0, "lam": 3.0, "alpha": 1.0},
    "Weibull": [2.0, 3.0],
    "ZeroInflatedBinomial": [0.6, 7, 0.3],
    "ZeroInflatedNegativeBinomial": [0.6, 3.0, 2.0],
    "ZeroInflatedPoisson": [0.6, 3.0],
}
OTHERS = {
    "AR": {"rho": [0.5], "init_dist": START, "steps": 2},
    "CAR": [np.zeros(3), NEIGHBOURS, 0.5, 1.0],
    "Censored": [START, 0.0, None],
    "CustomDist": {"logp": lambda x: -(x**2)},
    "DensityDist": {"logp": lambda x: -(x**2)},
    "DiracDelta": [1.5],
    "Dirichlet": [np.ones(3)],
    "DirichletMultinomial": [4, np.ones(3)],
    "EulerMaruyama": {
        "dt": 0.1,
        "sde_fn": lambda x, a: (a * x, 1.0),
        "sde_pars": [0.5],
        "init_dist": START,
        "steps": 2,
    },
    "Flat": [],
    "GARCH11": {"omega": 1.0, "alpha_1": 0.2, "beta_1": 0.3, "initial_vol": 1.0, "steps": 2},
    "GaussianRandomWalk": {"init_dist": START, "steps": 2},
    "HalfFlat": [],
    "HurdleGamma": [0.5, 2.0, 1.0],
    "HurdleLogNormal": [0.5, 0.0, 1.0],
    "ICAR": [NEIGHBOURS],
    "KroneckerNormal": {"mu": np.zeros(4), "covs": [EYE, EYE]},
    "LKJCholeskyCov": {"eta": 2.0, "n": 2, "sd_dist": pm.Exponential.dist(1.0)},
    "LKJCorr": [3, 2.0],
    "MatrixNormal": {"mu": EYE, "rowcov": EYE, "colcov": EYE},
    "Multinomial": [4, THIRDS],
    "MvGaussianRandomWalk": {"mu": np.zeros(2), "cov": EYE, "steps": 2},
    "MvNormal": [np.zeros(2), EYE],
    "MvStudentT": {"nu": 3.0, "mu": np.zeros(2), "scale": EYE},
    "MvStudentTRandomWalk": {"nu": 3.0, "mu": np.zeros(2), "scale": EYE, "steps": 2},
    "OrderedMultinomial": [0.3, [-1.0, 1.0], 4],
    "PolyaGamma": [],
    "RandomWalk": {"init_dist": START, "innovation_dist": pm.Laplace.dist(0, 1), "steps": 2},
    "Simulator": [lambda rng, mean, size: rng.normal(mean, size=size), 0.0],
    "StickBreakingWeights": [2.0, 2],
    "Wishart": [4, EYE],
    "WishartBartlett": [EYE, 4],
    "ZeroSumNormal": {"shape": 3},
}


def example(name):
    given = (UNIVARIATE | OTHERS)[name]
    arguments, options = ([], given) if isinstance(given, dict) else (given, {})
    with pm.Model() as model:
        getattr(pm, name)("x", *arguments, **options)
    return model, model.free_RVs[0]


def test_every_distribution_that_pymc_exports_is_classified():
    exported = set(pm.distributions.__all__) - BASE_CLASSES
    assert exported - set(KINDS) == set(), "read its logp, and add it to the catalogue"
    assert exported - set(UNIVARIATE | OTHERS) == set()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", UNIVARIATE | OTHERS)
def test_a_variable_has_the_kind_that_is_listed(name):
    model, rv = example(name)
    listed = {KINDS[name]} - {Kind.NORMALISED, Kind.DERIVED}
    if rv.dtype == "int64":
        listed -= {Kind.POINT_MASSES}
    assert kinds_of(model, rv) - {Kind.NORMALISED, Kind.DEFAULT_START} == listed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", UNIVARIATE)
def test_a_univariate_distribution_has_mass_one(name):
    _, rv = example(name)
    x = pm.math.zeros(()).astype(rv.dtype).type()
    logp = interpret([x], [pm.logp(rv, x)])
    if rv.dtype == "int64":
        total = np.nansum([np.exp(logp(k)) for k in range(-3, 120)])
    else:
        knots = [-np.inf, -np.pi, -1, 0, 1, np.pi, np.inf]
        pieces = pairwise(knots)
        total = sum(
            integrate.quad(lambda t: np.nan_to_num(np.exp(logp(t)[0])), *ends)[0] for ends in pieces
        )
    assert total == pytest.approx(1, abs=1e-6)  # PyMC's own constants are in single precision


JOINT = """AR Dirichlet EulerMaruyama GARCH11 GaussianRandomWalk KroneckerNormal LKJCholeskyCov
    LKJCorr MatrixNormal MvGaussianRandomWalk MvNormal MvStudentT MvStudentTRandomWalk RandomWalk
    StickBreakingWeights Wishart ZeroSumNormal"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", JOINT.split())
def test_a_joint_density_has_mass_one_under_its_default_transform(name):
    """Over draws from p, the mean of q/p is 1 for a narrower q (Gelfand and Dey 1994)."""
    model, rv = example(name)
    many = change_dist_size(rv, 1000, expand=True)
    density = compile_density(model)
    rows = density.unconstrain({"x": pm.draw(many, random_seed=0, mode="FAST_COMPILE")})
    fit, rest = np.split(rows, 2)
    narrower = stats.multivariate_normal(fit.mean(axis=0), 0.6 * np.cov(fit.T))
    logp = interpret(model.value_vars, [model.logp()])
    log_p = [logp(row.reshape(density.slots[0].shape))[0] for row in rest]
    ratios = np.exp(narrower.logpdf(rest) - log_p)
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.45


def test_a_subclass_with_a_logp_of_its_own_is_not_trusted():
    class Careless(pm.Normal):
        rv_op = type("CarelessRV", (type(pm.Normal.rv_op),), {})()

        def logp(value, mu, sigma):
            return -(((value - mu) / sigma) ** 2) / 2

    with pm.Model() as model:
        x = Careless("x")
    assert kinds_of(model, x) == {Kind.UNKNOWN}
