"""The number game's two usual hypothesis spaces, on the numbers 1 to 100."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from twinbayes.analytic.number_game import Hypotheses
from twinbayes.values import Array

LARGEST = 100
_ERLANG_SCALE = 10  # of the prior on an interval's size, as in Tenenbaum (1999)

type _Rules = dict[str, ArrayLike]


def from_sets(sets: Mapping[str, ArrayLike], weights: ArrayLike) -> Hypotheses:
    """Named sets of whole numbers, with prior probabilities in proportion to ``weights``."""
    arrays = [np.asarray(numbers) for numbers in sets.values()]
    members = np.zeros((len(sets), max(int(numbers.max()) for numbers in arrays) + 1), dtype=bool)
    for row, numbers in zip(members, arrays, strict=True):
        row[numbers] = True
    log_probabilities = log_shares(weights)
    members.flags.writeable = log_probabilities.flags.writeable = False  # cases share them
    return Hypotheses(tuple(sets), members, log_probabilities)


def log_shares(weights: ArrayLike) -> Array:
    """The log of each weight's share of their sum."""
    with np.errstate(divide="ignore"):
        return log_softmax(np.log(weights))


@cache
def classic() -> Hypotheses:
    """The 32 hypotheses of Murphy (2012), two of them unnatural and given little weight."""
    ordinary = {
        "squares": np.arange(1, 11) ** 2,
        **_multiples(range(3, 11)),
        **_endings(range(1, 10)),
        **_powers(range(2, 11)),
        "all": range(1, LARGEST + 1),
    }
    unnatural = {
        "powers of 2 plus 37": [2, 4, 8, 16, 32, 37, 64],
        "powers of 2 without 32": [2, 4, 8, 16, 64],
    }
    # Relative weights of even and odd, the ordinary rules and the unnatural ones.
    weights = np.repeat([0.5, 0.1, 0.001], [2, len(ordinary), len(unnatural)])
    return from_sets(_parity() | ordinary | unnatural, weights)


@cache
def full() -> Hypotheses:
    """After Tenenbaum (1999): 34 rules with 2/3 of the prior, and 5,050 intervals with 1/3."""
    numbers = range(1, LARGEST + 1)
    rules = {
        **_parity(),
        "squares": np.arange(1, 11) ** 2,
        "cubes": np.arange(1, 5) ** 3,
        "primes": [x for x in numbers[1:] if all(x % divisor for divisor in range(2, x))],
        **_multiples(range(3, 13)),
        **_powers(range(2, 11)),
        **_endings(range(10)),
    }
    intervals = {f"{a} to {b}": range(a, b + 1) for a in numbers for b in numbers[a - 1 :]}
    sizes = np.array([len(interval) for interval in intervals.values()])
    erlang = sizes * np.exp(-sizes / _ERLANG_SCALE)
    weights = np.append(np.full(len(rules), 2 / len(rules)), erlang / erlang.sum())
    return from_sets(rules | intervals, weights)


def _parity() -> _Rules:
    return {"even": range(2, LARGEST + 1, 2), "odd": range(1, LARGEST + 1, 2)}


def _multiples(factors: range) -> _Rules:
    return {f"multiples of {k}": range(k, LARGEST + 1, k) for k in factors}


def _endings(digits: range) -> _Rules:
    return {f"ends in {k}": range(k or 10, LARGEST + 1, 10) for k in digits}


def _powers(bases: range) -> _Rules:
    exponents = range(1, LARGEST.bit_length())
    return {f"powers of {k}": [k**e for e in exponents if k**e <= LARGEST] for k in bases}
