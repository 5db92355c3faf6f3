"""The number game: which set of numbers were these examples drawn from?

h ~ prior over finitely many sets, and each example is uniform on the set h. A set that holds all
n examples has likelihood 1 / |h|ⁿ, which favours small sets: the size principle
(Tenenbaum 1999).
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp

from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference, validate


class Hypotheses(NamedTuple):
    """A prior or posterior. ``members[h, x]`` says whether hypothesis h holds the number x.

    Probabilities are kept as logs, so that one that would underflow can recover in a later batch.
    """

    names: tuple[str, ...]
    members: Array
    log_probabilities: Array

    def __repr__(self) -> str:
        best = ", ".join(f"{name!r}: {share:.4g}" for name, share in self.top(3).items())
        return f"Hypotheses({len(self.names):,} in all; {best})"

    @property
    def probabilities(self) -> Array:
        """One for each name."""
        return np.exp(self.log_probabilities)

    def top(self, count: int = 10) -> dict[str, float]:
        """The most probable hypotheses, best first."""
        order = np.argsort(-self.log_probabilities, kind="stable")[:count]
        return {self.names[h]: float(np.exp(self.log_probabilities[h])) for h in order}


@dataclass(frozen=True, eq=False)
class Index:
    """The distribution of the index h, with the methods of a frozen SciPy distribution."""

    probabilities: Array

    def mean(self) -> Array:
        return self.probabilities @ np.arange(self.probabilities.size)

    def std(self) -> Array:
        return np.sqrt(self.probabilities @ (np.arange(self.probabilities.size) - self.mean()) ** 2)

    def pmf(self, h: ArrayLike) -> Array:
        return _look_up(self.probabilities, h, 0.0)

    def cdf(self, h: ArrayLike) -> Array:
        reached = np.searchsorted(np.arange(self.probabilities.size), h, side="right")
        return np.append(0, self._cumulative())[reached]

    def ppf(self, q: ArrayLike) -> Array:
        return np.searchsorted(self._cumulative(), np.maximum(q, np.finfo(float).tiny))

    def _cumulative(self) -> Array:
        cumulative = np.cumsum(self.probabilities)
        return cumulative / cumulative[-1]


def log_likelihood(space: Hypotheses, examples: Array) -> Array:
    """−n log |h| for each hypothesis that holds all n examples, and −inf for the others."""
    consistent = space.members[:, np.unique(examples)].all(axis=1)
    return np.where(consistent, -len(examples) * np.log(space.members.sum(axis=1)), -np.inf)


def update(prior: Hypotheses, examples: Array) -> Hypotheses:
    """The posterior."""
    log_joint = prior.log_probabilities + log_likelihood(prior, examples)
    return Hypotheses(prior.names, prior.members, log_softmax(log_joint))


def log_evidence(prior: Hypotheses, examples: Array) -> float:
    """log Σ p(h) / |h|ⁿ over the hypotheses that hold all n examples."""
    log_joint = prior.log_probabilities + log_likelihood(prior, examples)
    return float(logsumexp(log_joint)) if len(examples) else 0.0


def mle(space: Hypotheses, examples: Array) -> Point | None:
    """The smallest hypothesis that holds the examples. None if several tie."""
    return _single(_best(log_likelihood(space, examples)))


def mode(posterior: Hypotheses) -> Point | None:
    """The MAP hypothesis. None if several tie."""
    return _single(_best(posterior.log_probabilities))


def log_density(posterior: Hypotheses, point: Point) -> Array:
    """The log posterior probability."""
    return _look_up(posterior.log_probabilities, point["h"], -np.inf)


def sample(posterior: Hypotheses, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    return {"h": rng.choice(len(posterior.names), size, p=posterior.probabilities)}


def predictive(
    posterior: Hypotheses, numbers: ArrayLike | None = None, *, plug_in: bool = False
) -> Array:
    """The probability that each number belongs to the concept: Σ p(h | data) · [number in h].

    ``numbers`` are 1 to the largest in any hypothesis, unless given. With ``plug_in`` only the MAP
    hypothesis counts; if several tie, they count equally.

    >>> exact = tb.cases.number_game([16]).exact
    >>> exact.predictive([4, 8]).round(3), exact.predictive([4, 8], plug_in=True)
    (array([0.804, 0.431]), array([1., 0.]))
    """
    weights = (
        _best(posterior.log_probabilities).astype(float) if plug_in else posterior.probabilities
    )
    live = weights > 0
    belongs = np.minimum(weights[live] @ posterior.members[live] / weights.sum(), 1)
    if numbers is None:
        return belongs[1:]
    return _look_up(belongs, validate.counts("numbers", numbers), 0.0)


def reference(prior: Hypotheses, examples: Array) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, examples)
    return Reference(
        marginals={"h": Index(posterior.probabilities)},
        log_evidence=Estimate(
            log_evidence(prior, examples),
            method="enumeration, of one sequence",
            data=Fingerprint.of(examples),
        ),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(prior, examples),
        map=mode(posterior),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _best(log_scores: Array) -> Array:
    """Which scores equal the largest, up to the rounding of a few dozen operations."""
    return np.isclose(log_scores, log_scores.max(), rtol=1e-14, atol=1e-12)


def _single(best: Array) -> Point | None:
    return {"h": np.asarray(best.argmax())} if best.sum() == 1 else None


def _look_up(table: Array, index: ArrayLike, outside: float) -> Array:
    index = np.asarray(index)
    inside = (index >= 0) & (index < table.size) & (index == np.floor(index))
    return np.where(inside, table[np.where(inside, index, 0).astype(int)], outside)
