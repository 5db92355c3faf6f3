"""What each of PyMC's distributions integrates to, from a reading of its ``logp``.

Only what is listed here counts as known. A test fails when PyMC exports a name that is not.
"""

from enum import Enum, auto
from typing import Any

import pymc as pm

from twinbayes._runtime.pymc_internals import (
    MinibatchRandomVariable,
    PartialObservedRV,
    SimulatorRV,
    _HurdleRV,
    _LKJCholeskyCovRV,
)


class Kind(Enum):
    """How a distribution's ``logp`` stands to a probability distribution."""

    NORMALISED = auto()  # provided that any distributions inside it are
    SINGULAR = auto()  # normalised on a surface, such as the simplex, which its transform covers
    POINT_MASSES = auto()  # normalised, but at some values it gives a probability, not a density
    IMPROPER = auto()  # flat, or without its normalising constant
    DEFAULT_START = auto()  # a time series that starts from N(0, 100), for want of an init_dist
    STAND_IN = auto()  # a pseudo-likelihood
    DERIVED = auto()  # PyMC works the density out from a graph of other distributions
    UNKNOWN = auto()  # written by the user or by another library


_NAMES = {
    Kind.NORMALISED: """
        AsymmetricLaplace Beta Cauchy ChiSquared ExGaussian Exponential Gamma Gumbel HalfCauchy
        HalfNormal HalfStudentT Interpolated InverseGamma Kumaraswamy Laplace Logistic LogNormal
        Lognormal Moyal Normal Pareto PolyaGamma Rice SkewNormal SkewStudentT StudentT Triangular
        TruncatedNormal Uniform VonMises Wald Weibull
        Bernoulli BetaBinomial Binomial Categorical DirichletMultinomial DiscreteUniform
        DiscreteWeibull Geometric HyperGeometric Multinomial NegativeBinomial OrderedLogistic
        OrderedMultinomial OrderedProbit Poisson
        KroneckerNormal LKJCholeskyCov MatrixNormal MvNormal MvStudentT
        Mixture NormalMixture Truncated ZeroInflatedBinomial ZeroInflatedNegativeBinomial
        ZeroInflatedPoisson
        AR EulerMaruyama GARCH11 GaussianRandomWalk MvGaussianRandomWalk MvStudentTRandomWalk
        RandomWalk
    """,
    Kind.SINGULAR: "Dirichlet LKJCorr StickBreakingWeights Wishart WishartBartlett ZeroSumNormal",
    Kind.POINT_MASSES: """
        Censored DiracDelta HurdleGamma HurdleLogNormal HurdleNegativeBinomial HurdlePoisson
    """,
    Kind.IMPROPER: "CAR Flat HalfFlat ICAR",
    Kind.STAND_IN: "Simulator",
    Kind.DERIVED: "LogitNormal",
    Kind.UNKNOWN: "CustomDist DensityDist",  # or derived, if they have dist= and no logp=
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

# A name without an operation of its own, such as ChiSquared, is built from those that have one.
_BY_TYPE = {
    rv_type: kind
    for name, kind in KINDS.items()
    if (rv_type := getattr(getattr(pm, name, None), "rv_type", None))
} | {
    _HurdleRV: Kind.POINT_MASSES,
    _LKJCholeskyCovRV: Kind.NORMALISED,
    PartialObservedRV: Kind.NORMALISED,  # the joint density of a variable's seen and missing parts
}


def kind_of(op: Any) -> Kind:
    """The kind of a random variable's operation. A subclass may have any ``logp``."""
    if type(op) in _BY_TYPE:
        return _BY_TYPE[type(op)]
    if isinstance(op, SimulatorRV | MinibatchRandomVariable):
        return Kind.STAND_IN
    if isinstance(op, pm.Flat | pm.HalfFlat | pm.CAR | pm.ICAR):
        return Kind.IMPROPER
    if getattr(op, "inline_logprob", False):
        return Kind.DERIVED
    return Kind.NORMALISED if is_of_a_twin(op) else Kind.UNKNOWN


def is_of_a_twin(thing: object) -> bool:
    """Whether an operation or transform is one of ours, which the tests hold to closed forms."""
    return type(thing).__module__.startswith("twinbayes.models.")
