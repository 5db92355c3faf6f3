"""K categories whose probabilities are the softmax of a normal vector."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import softmax

from twinbayes._runtime.pymc_internals import RandomVariable, SimplexContinuous
from twinbayes.models import categorical
from twinbayes.values import Array
from twinbayes.values.prior import LogisticNormal


def plain(counts: np.ndarray, mean: np.ndarray, cov: np.ndarray) -> pm.Model:
    """θ = softmax(z) with z ~ Normal(mean, cov), and the counts are multinomial."""
    with pm.Model(coords={"category": range(len(counts))}) as model:
        z = pm.MvNormal("z", mu=mean, cov=cov, dims="category")
        theta = pm.Deterministic("theta", pm.math.softmax(z, axis=-1), dims="category")
        pm.Multinomial("counts", n=np.sum(counts), p=theta, observed=counts, dims="category")
    return model


def build(prior: LogisticNormal, counts: Array, *, sequence: bool = False) -> pm.Model:
    """θ = softmax(z), z ~ N(mean, cov). θ is the free variable, as it ignores a shift of z."""
    with pm.Model() as model:
        mean, cov = pm.Data("prior_mean", prior.mean), pm.Data("prior_cov", prior.cov)
        categorical.observe(SoftmaxNormal("theta", mean, cov), counts, sequence=sequence)
    return model


class SoftmaxNormalRV(RandomVariable):  # type: ignore[misc]
    """The generator: the softmax of a normal draw."""

    name = "softmax_normal"
    signature = "(k),(k,k)->(k)"
    dtype = "floatX"

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, mean: Array, cov: Array, size: Any) -> Array:
        return softmax(rng.multivariate_normal(mean.squeeze(), cov.squeeze(), size), axis=-1)


class SoftmaxNormal(SimplexContinuous):  # type: ignore[misc]
    """The logistic-normal distribution of one vector of probabilities."""

    rv_op = SoftmaxNormalRV()

    @classmethod
    def dist(cls, mean: Any, cov: Any, /, **kwargs: Any) -> Any:
        return super().dist([mean, cov], **kwargs)

    @staticmethod
    def support_point(rv: Any, size: Any, mean: Any, cov: Any) -> Any:
        return pm.math.softmax(mean, axis=-1)

    @staticmethod
    def logp(theta: Any, mean: Any, cov: Any) -> Any:
        """The log ratios to the first category are normal, and Πθ is that map's Jacobian."""
        residual = pt.log(theta) - mean
        ratios = residual[1:] - residual[0]
        ratio_cov = cov[1:, 1:] - cov[1:, 0, None] - cov[None, 0, 1:] + cov[0, 0]
        misfit = (pt.outer(ratios, ratios) * pt.linalg.inv(ratio_cov)).sum()
        log_volume = pt.linalg.slogdet(2 * np.pi * ratio_cov)[1]
        return -(misfit + log_volume) / 2 - pt.log(theta).sum()
