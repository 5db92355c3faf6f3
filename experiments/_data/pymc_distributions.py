"""Arguments for each of PyMC's distributions: ordinary ones, and then extreme ones.

They are source text, so that the report shows exactly what ran. The extreme ones are valid values
that strain the arithmetic: very small or large shapes, scales and counts, and far tails.
"""

from typing import Any

import numpy as np
import pymc as pm

BASES = ("Continuous", "Discrete", "Distribution", "SymbolicRandomVariable")
ALIASES = {"Lognormal": "LogNormal", "DensityDist": "CustomDist", "WishartBartlett": "Wishart"}

_NAMES = {
    "np": np,
    "pm": pm,
    "S": np.array([[1.0, 0.5], [0.5, 2.0]]),
    "THIN": np.array([[1.0, 0.99999], [0.99999, 1.0]]),
    "RING": np.roll(np.eye(4, dtype=int), 1, 0) + np.roll(np.eye(4, dtype=int), -1, 0),
    "N": pm.Normal.dist,
    "MVN": pm.MvNormal.dist,
}

CALLS: dict[str, tuple[str, ...]] = {
    "AsymmetricLaplace": ("kappa=2, mu=1, b=1.5", "kappa=1e-3, mu=0, b=1e3"),
    "Beta": ("2, 3", "0.01, 1e4"),
    "Cauchy": ("1, 2", "1e3, 1e-4"),
    "ChiSquared": ("3", "1e6"),
    "ExGaussian": ("mu=1, sigma=2, nu=3", "mu=0, sigma=1, nu=0.04"),
    "Exponential": ("2", "1e-12"),
    "Flat": ("",),
    "Gamma": ("2, 3", "0.001, 0.001"),
    "Gumbel": ("1, 2", "-1e4, 1e-3"),
    "HalfCauchy": ("2", "1e-9"),
    "HalfFlat": ("",),
    "HalfNormal": ("2", "1e9"),
    "HalfStudentT": ("nu=4, sigma=2", "nu=0.2, sigma=1e-3"),
    "Interpolated": (
        "np.linspace(0, 2, 9), np.linspace(1, 3, 9)",
        "np.array([0, 1, 10.0]), np.array([0, 1, 0.0])",
    ),
    "InverseGamma": ("3, 2", "0.05, 1e-3"),
    "Kumaraswamy": ("2, 3", "0.05, 1e3"),
    "Laplace": ("1, 2", "1e3, 1e-4"),
    "LogNormal": ("1, 0.5", "0, 20"),
    "Logistic": ("1, 2", "1e3, 1e-4"),
    "LogitNormal": ("0.5, 1", "-20, 5"),
    "Moyal": ("1, 2", "1e3, 1e-4"),
    "Normal": ("1, 2", "1e4, 1e-4"),
    "Pareto": ("3, 2", "0.1, 1e-6"),
    "PolyaGamma": ("1, 0.5",),
    "Rice": ("nu=2, sigma=1.5", "nu=1e3, sigma=1"),
    "SkewNormal": ("mu=1, sigma=2, alpha=3", "mu=0, sigma=1, alpha=-1e3"),
    "SkewStudentT": ("a=3, b=2, mu=1, sigma=2", "a=0.2, b=100, mu=0, sigma=1"),
    "StudentT": ("nu=4, mu=1, sigma=2", "nu=1e8, mu=0, sigma=1"),
    "Triangular": ("lower=0, c=1, upper=3", "lower=0, c=0, upper=1e-6"),
    "TruncatedNormal": (
        "1, 2, lower=0, upper=3",
        "0, 1, lower=30, upper=31",
        "0, 1, lower=0, shape=3",
    ),
    "Uniform": ("-1, 3", "1e6, 1e6 + 1"),
    "VonMises": ("1, 2", "3, 1e4"),
    "Wald": ("mu=1, lam=2", "mu=1, lam=1e4"),
    "Weibull": ("2, 3", "0.05, 1e3"),
    # Discrete
    "Bernoulli": ("0.3", "logit_p=-30"),
    "BetaBinomial": ("alpha=2, beta=3, n=10", "alpha=0.01, beta=0.01, n=1000"),
    "Binomial": ("10, 0.3", "10**8, 1e-7"),
    "Categorical": ("[0.2, 0.3, 0.5]", "[0, 1 - 1e-9, 1e-9]"),
    "DiracDelta": ("3", "1000.5"),
    "DiscreteUniform": ("-2, 5", "-10**6, 10**6"),
    "DiscreteWeibull": ("0.7, 1.5", "0.99, 0.5"),
    "Geometric": ("0.3", "1e-6"),
    "HyperGeometric": ("N=20, k=7, n=5", "N=2000, k=1990, n=500"),
    "NegativeBinomial": ("mu=4, alpha=2", "mu=1e3, alpha=0.01"),
    "OrderedLogistic": ("eta=0.5, cutpoints=[-1, 1]", "eta=30, cutpoints=[-1, 1]"),
    "OrderedProbit": ("eta=0.5, cutpoints=[-1, 1]", "eta=-8, cutpoints=[-1, 1]"),
    "Poisson": ("4", "1e7"),
    # Made of others
    "Censored": ("N(1, 2), lower=0, upper=3", "N(0, 1), lower=6, upper=None"),
    "CustomDist": ("0.5, dist=lambda mu, size: np.exp(N(mu, size=size))",),
    "HurdleGamma": ("psi=0.6, alpha=2, beta=3", "psi=0.999, alpha=0.05, beta=1"),
    "HurdleLogNormal": ("psi=0.6, mu=1, sigma=0.5", "psi=0.001, mu=-30, sigma=5"),
    "HurdleNegativeBinomial": ("psi=0.6, mu=4, alpha=2", "psi=0.99, mu=0.5, alpha=0.1"),
    "HurdlePoisson": ("psi=0.6, mu=4", "psi=0.99, mu=0.05"),
    "Mixture": (
        "[0.3, 0.7], pm.Poisson.dist([1, 8])",
        "[0.999, 0.001], [N(0, 1e-3), pm.Cauchy.dist(1e3, 1)]",
    ),
    "NormalMixture": ("[0.3, 0.7], [0, 3], [1, 2]", "[0.5, 0.5], [0, 100], [1, 1e-3]"),
    "Simulator": ("lambda rng, mu, size: rng.normal(mu, 1, size), 0.5",),
    "Truncated": ("pm.Gumbel.dist(1, 2), lower=0, upper=3", "pm.Exponential.dist(1), lower=40"),
    "ZeroInflatedBinomial": ("psi=0.6, n=10, p=0.3", "psi=1e-3, n=10**4, p=0.999"),
    "ZeroInflatedNegativeBinomial": ("psi=0.6, mu=4, alpha=2", "psi=0.999, mu=1e3, alpha=0.05"),
    "ZeroInflatedPoisson": ("psi=0.6, mu=4", "psi=0.999, mu=1e5"),
    # Multivariate
    "CAR": ("np.zeros(4), RING, alpha=0.5, tau=2", "np.zeros(4), RING, alpha=0.9999, tau=1e-4"),
    "Dirichlet": ("[1, 2, 3]", "[0.2, 0.2, 1e3]"),
    "DirichletMultinomial": ("10, [1, 2, 3]", "200, [0.05, 0.05, 0.05]"),
    "ICAR": ("RING", "RING, sigma=100"),
    "KroneckerNormal": ("np.zeros(4), covs=[S, S], sigma=0.5", "np.zeros(4), covs=[THIN, S]"),
    "LKJCholeskyCov": (
        "n=3, eta=2, sd_dist=pm.Exponential.dist(1), compute_corr=False",
        "n=2, eta=100, sd_dist=pm.HalfCauchy.dist(1e3), compute_corr=False",
    ),
    "LKJCorr": ("3, 2", "3, 100"),
    "MatrixNormal": ("np.eye(2), rowcov=S, colcov=S", "np.eye(2), rowcov=THIN, colcov=1e6 * S"),
    "Multinomial": ("10, [0.2, 0.3, 0.5]", "10**5, [0.001, 0.009, 0.99]"),
    "MvNormal": ("np.ones(2), S", "np.full(2, 1e3), THIN"),
    "MvStudentT": ("4, mu=np.ones(2), scale=S", "1, mu=np.ones(2), scale=THIN"),
    "OrderedMultinomial": ("eta=0.5, cutpoints=[-1, 1], n=10", "eta=10, cutpoints=[-1, 1], n=1000"),
    "StickBreakingWeights": ("alpha=2, K=3", "alpha=100, K=6"),
    "Wishart": ("4, S", "1e4, THIN"),
    "ZeroSumNormal": ("2, shape=4", "1e-4, shape=(3, 5), n_zerosum_axes=2"),
    # Time series
    "AR": ("[0.5, -0.2], 2, init_dist=N(), steps=3", "[1.5], 1e-3, init_dist=N(), steps=3"),
    "EulerMaruyama": (
        "0.1, lambda x, a: (-a * x, 1.0), (2.0,), init_dist=N(), steps=3",
        "1e-4, lambda x, a: (-a * x**3, 0.5), (20.0,), init_dist=N(), steps=3",
    ),
    "GARCH11": ("0.5, 0.2, 0.3, 1.0, steps=2", "1e-4, 0.3, 0.69, 10.0, steps=1"),
    "GaussianRandomWalk": ("0.5, 2, init_dist=N(), steps=3", "1e3, 1e-2, init_dist=N(), steps=3"),
    "MvGaussianRandomWalk": (
        "np.ones(2), cov=S, init_dist=MVN(np.zeros(2), S), steps=2",
        "np.ones(2), cov=THIN, init_dist=MVN(np.zeros(2), S), steps=2",
    ),
    "MvStudentTRandomWalk": (
        "nu=8, mu=np.ones(2), scale=S, init_dist=MVN(np.zeros(2), S), steps=1",
        "nu=3, mu=np.ones(2), scale=THIN, init_dist=MVN(np.zeros(2), S), steps=1",
    ),
    "RandomWalk": (
        "init_dist=N(), innovation_dist=pm.Laplace.dist(0, 1), steps=2",
        "init_dist=N(), innovation_dist=pm.StudentT.dist(3, sigma=1e3), steps=2",
    ),
}


def distribution(name: str, arguments: str) -> Any:
    """``pm.<name>.dist(<arguments>)``, for the text above."""
    return eval(f"pm.{name}.dist({arguments})", dict(_NAMES))
