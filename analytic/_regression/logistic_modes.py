"""A logistic regression's point estimates."""

import numpy as np
from scipy import special

from twinbayes.analytic._regression import penalised_mode
from twinbayes.analytic._regression.logistic_integrand import LogisticIntegrand
from twinbayes.analytic._regression.mixture_proposal import SequentialMixture
from twinbayes.values import Array, Point

_MOST_STEPS = 40  # Newton's method takes about 10, and on separated data never ends


def mle(model: LogisticIntegrand) -> Point | None:
    """By iteratively reweighted least squares. None for separated data or dependent columns."""
    signed = model.signed / np.maximum(lengths := np.linalg.norm(model.signed, axis=0), 1e-300)
    beta = np.zeros(signed.shape[1])
    for _ in range(_MOST_STEPS):
        margins = np.clip(signed @ beta, -300, 300)
        root = np.sqrt(special.expit(margins) * special.expit(-margins))
        working = np.exp(-margins / 2)  # the residual 1 − σ(margin), over that root
        step, _, rank, _ = np.linalg.lstsq(signed * root[:, None], working, rcond=1e-10)
        if rank < beta.size:
            return None
        beta += step
        if np.abs(signed @ step).max() < 1e-8:
            return _point(model, np.roll(beta / lengths, -int(model.intercept is not None)))
    return None


def mode(model: LogisticIntegrand) -> Point | None:
    """The MAP estimate. None at a pole or a point mass, or if the prior's scale is unknown."""
    coefficients, main = model.coefficients, model.proposal.components[0]
    if coefficients.peak is None or not isinstance(main.sampler, SequentialMixture):
        return None
    first, p = int(model.intercept is not None), model.X.shape[1]
    signed = np.roll(model.signed, -first, axis=1)  # the intercept comes last here
    mean, sd = model.intercept if isinstance(model.intercept, tuple) else (0.0, np.inf)

    def smooth(x: Array) -> tuple[float, Array]:
        margins, excess = signed @ x, (x[p:] - mean) / sd
        gradient = special.expit(-margins) @ signed
        gradient[p:] -= excess / sd
        return special.log_expit(margins).sum() - excess @ excess / 2, gradient

    v = penalised_mode.starts(main.sampler, coefficients.peak)[:, :p]
    starts = np.column_stack([v, main.intercept(v).mean])[:, : p + first]
    of_v = 1 / np.hypot(np.linalg.norm(main.data.design, axis=0), 1 / coefficients.priors.bulk()[1])
    units = np.append(of_v, main.data.sd)[: p + first]
    found = penalised_mode.maximise(
        smooth, coefficients.priors, coefficients.peak, coefficients.support, starts, units
    )
    return None if found is None else _point(model, found)


def _point(model: LogisticIntegrand, x: Array) -> Point:
    p = model.X.shape[1]
    found = {"w": model.coefficients.basis @ x[:p]} if p else {}
    return found | ({} if model.intercept is None else {"intercept": np.asarray(x[p])})
