"""Every kind of prior on a logistic regression's coefficients, brought to one form."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from twinbayes._numerics import line
from twinbayes._numerics.axis import Axis
from twinbayes.analytic import regression, univariate
from twinbayes.analytic._regression import mixture_proposal, sequential, unknown_scale
from twinbayes.analytic._regression.conjugate_priors import NormalPriors, SubsetSampler
from twinbayes.analytic._regression.mixture_proposal import RegressionProposal
from twinbayes.analytic._regression.sequential import RegressionTarget
from twinbayes.analytic._regression.unknown_scale import Scale
from twinbayes.analytic.rows import triangle
from twinbayes.values import Array, Prior
from twinbayes.values.shrinkage import GPrior, Horseshoe, Ridge, SpikeAndSlab

type AnyPrior = Prior | Ridge | Horseshoe | SpikeAndSlab | GPrior

_LINE = Axis(-np.inf, np.inf)
_INFORMATION = 1 / 4  # of one row about its linear predictor, at even odds


class Coefficients(NamedTuple):
    """w = ``basis`` @ v, where the v have independent ``priors``, stretched by any ``scale``.

    ``peak`` is where their density may have a corner; None if there is no MAP estimate.
    """

    priors: sequential.Priors
    basis: Array
    peak: float | None = None
    scale: Scale | None = None
    sparse: SpikeAndSlab | None = None
    alone: line.Posterior | None = None
    power: int = 1  # the scale's variable is this power of it

    @property
    def support(self) -> Axis:
        return self.alone.axis if self.alone else _LINE

    def sites(self, design: Array, response: Array) -> tuple[Array, Array]:
        """As ``pseudo_data.PriorSites``. An unknown scale is taken at its prior median."""
        unit = float(univariate.update(self.scale.prior).ppf(0.5)) if self.scale else 1.0
        found = sequential.propagate(RegressionTarget(design * unit, response, self.priors))
        return found.precision / unit**2, found.shift / unit

    def sampler(self, design: Array, response: Array, *, defensive: bool) -> RegressionProposal:
        """For the posterior under this Gaussian likelihood."""
        if self.sparse:
            return SubsetSampler(design, response, self.sparse, defensive)
        target = RegressionTarget(design, response, self.priors)
        return (
            unknown_scale.fit(target, self.scale.prior)
            if self.scale
            else mixture_proposal.fit(target)
        )


def of(prior: AnyPrior, X: Array, *, centred: bool) -> Coefficients:
    """A g-prior is N(0, 4g (XᵀX)⁻¹), for the ``centred`` columns (Sabanés Bové and Held 2011)."""
    n, p = X.shape
    match prior:
        case Ridge(mean, sd):
            return Coefficients(NormalPriors(mean, np.asarray(sd)), np.eye(p), peak=0.0)
        case SpikeAndSlab(sd, _):
            return Coefficients(NormalPriors(np.zeros(p), sd), np.eye(p), sparse=prior)
        case GPrior(g, width, _):
            root = triangle(X - centred * X.mean(0)) * np.sqrt(_INFORMATION)
            basis, standard = (
                linalg.solve_triangular(root, np.eye(p)),
                NormalPriors(np.zeros(p), np.ones(p)),
            )
            if g is not None:
                return Coefficients(standard, basis * np.sqrt(g), peak=0.0)
            scale = Scale("g", _root_of_g(n * (width or 1) ** 2 / 2))
            return Coefficients(standard, basis, scale=scale, power=2)
    density, unknown = regression.split(prior)
    priors, alone = regression.tabulate(density, p)
    return Coefficients(priors, np.eye(p), regression.peak(density, alone), unknown, alone=alone)


def _root_of_g(rate: float) -> Prior:
    """The prior of √g, where g ~ InverseGamma(½, rate)."""
    return Prior(
        lambda x: np.log(2 * np.sqrt(rate / np.pi)) - 2 * np.log(x) - rate / x**2,
        build=lambda *_: None,
        support=(0, np.inf),
        knots=(np.sqrt(rate),),
    )
