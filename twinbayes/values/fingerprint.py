"""What a result was computed from, so that results of different things are never compared."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MODULUS = 2**64


class Measure(NamedTuple):
    """The reference measure of an evidence: where it is a density, and where a probability.

    A density changes with the data's units and a probability does not, so two evidences have a
    ratio only if their measures are equal.

    Attributes
    ----------
    dimension
        The number of dimensions in which the evidence is a density.
    atoms
        Digest of the values that are given a probability: counts, or censored values.
    """

    dimension: int
    atoms: int

    @classmethod
    def of(cls, dimension: int, *atoms: ArrayLike) -> Self:
        """The measure with point masses at these values."""
        return cls(dimension, sum(int(_hash(values).sum()) for values in atoms) % _MODULUS)


class ModelPart(NamedTuple):
    """A variable, Potential, Deterministic or observed array: its role, and what defines it."""

    role: str
    parents: tuple[str, ...]
    digest: str


class TermPrior(NamedTuple):
    """The prior of one term of a Bambi model, and whether Bambi chose it."""

    term: str
    text: str
    automatic: bool


@dataclass(frozen=True)
class Fingerprint:
    """Sums of hashes, so that data seen in chunks give the digest of the whole.

    Attributes
    ----------
    bag
        Digest of the values in any order.
    parts
        Size and order-sensitive digest of each observed variable.
    trials
        Digest of the numbers of trials behind binomial counts, if there are any.
    measure
        The reference measure, where that is known.
    """

    bag: int
    parts: tuple[tuple[int, int], ...] = ()
    trials: int | None = None
    measure: Measure | None = None

    @classmethod
    def of(cls, *observed: ArrayLike, trials: ArrayLike | None = None) -> Self:
        """The fingerprint of one array for each observed variable.

        As in PyMC, an array of floats is taken to have a density, and one of integers a mass.
        """
        arrays = [np.asarray(values) for values in observed]
        hashes = [_hash(values) for values in arrays]
        dimension = sum(values.size for values in arrays if values.dtype.kind == "f")
        return cls(
            bag=sum(int(part.sum()) for part in hashes) % _MODULUS,
            parts=tuple(sorted((part.size, _in_order(part, 0)) for part in hashes)),
            trials=None if trials is None else int(_hash(trials).sum()),
            measure=Measure.of(dimension, *(x for x in arrays if x.dtype.kind != "f")),
        )

    @classmethod
    def of_tally(cls, counts: ArrayLike) -> Self:
        """The fingerprint of a sequence in which the value k occurs ``counts[k]`` times."""
        tally = np.asarray(counts).astype(np.uint64)
        bag = int((_hash(np.arange(tally.size)) * tally).sum())
        return cls(bag, measure=Measure(0, bag))

    def followed_by(self, values: ArrayLike) -> Self:
        """The fingerprint of a single continuous variable with more values appended."""
        ((size, ordered),) = self.parts
        more = _hash(values)
        part = (size + more.size, (ordered + _in_order(more, size)) % _MODULUS)
        bag = (self.bag + int(more.sum())) % _MODULUS
        return type(self)(bag, (part,), measure=Measure(size + more.size, 0))

    def matches(self, other: "Fingerprint") -> bool:
        """Whether the data are the same. Order counts unless they are split up differently."""
        if None not in (self.trials, other.trials) and self.trials != other.trials:
            return False
        same_split = [size for size, _ in self.parts] == [size for size, _ in other.parts]
        return self.bag == other.bag and (self.parts == other.parts or not same_split)


def _hash(values: ArrayLike) -> NDArray[np.uint64]:
    floats = np.asarray(values, dtype=np.float64).ravel() + 0.0  # the sum turns -0.0 into 0.0
    return _scramble(floats.view(np.uint64))


def _in_order(hashes: NDArray[np.uint64], start: int) -> int:
    positions = np.arange(start, start + hashes.size, dtype=np.uint64)
    return int(_scramble(hashes ^ _scramble(positions)).sum())


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
