"""Turn a user's arguments into clean arrays, or raise an InputError that names the mend."""

import reprlib
from typing import Any

import numpy as np

from twinbayes._errors import InputError
from twinbayes.values.arrays import Array, Seed

MAX_COUNT = 2**53  # float64 skips whole numbers beyond this
_STREAMS = (np.random.Generator, np.random.RandomState, np.random.SeedSequence)
_SHAPES = {0: "a single number", 1: "a list of numbers", 2: "a table of numbers"}


def finite(name: str, value: Any, ndim: int | None = None) -> Array:
    """A float64 copy of ``value``, which must be finite and have ``ndim`` axes if that is given."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries; remove or fill them.")
    try:
        given = np.asarray(value)
        if value is None or given.dtype.kind not in "biufO":
            raise TypeError
        array = given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        wanted = _SHAPES.get(-1 if ndim is None else ndim, "real numbers")
        raise InputError(f"{name} is {reprlib.repr(value)}; give {wanted}.") from None
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} has shape {array.shape}; give {_SHAPES[ndim]}.")
    require(name, array, np.isfinite(array), "give a finite number")
    return array


def positive(name: str, value: Any, ndim: int | None = None) -> Array:
    """Finite numbers above zero."""
    array = finite(name, value, ndim)
    require(name, array, array > 0, "give a number above 0")
    return array


def counts(name: str, value: Any, ndim: int | None = None) -> Array:
    """Whole numbers from zero up, as int64."""
    array = finite(name, value, ndim)
    require(name, array, (array >= 0) & (array % 1 == 0), "give a whole number, 0 or more")
    require(name, array, array < MAX_COUNT, f"give a count below {MAX_COUNT:.1e}")
    return array.astype(np.int64)


def whole(name: str, value: Any, least: int = 0) -> int:
    """One whole number, ``least`` or more."""
    array = finite(name, value, 0)
    require(name, array, (array >= least) & (array % 1 == 0), f"give a whole number from {least}")
    return int(value)


def generator(seed: Seed) -> np.random.Generator:
    """The random generator for a user's seed."""
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed is {seed!r}; give a whole number from 0, or None.") from None
    # That of a RandomState cannot spawn the independent streams that replicates need.
    spawns = isinstance(rng.bit_generator.seed_seq, np.random.SeedSequence)
    return rng if spawns else np.random.default_rng(rng.integers(2**63))


def recorded_seed(seed: Any) -> int:
    """A seed that a result can state: the user's number, or else one that is drawn for it."""
    if seed is None or isinstance(seed, _STREAMS):
        return short_seed(seed)
    return whole("seed", seed)


def short_seed(seed: Any) -> int:
    """A number of 32 bits, the most that some samplers take. One that fits is kept as it is."""
    if isinstance(seed, int | np.integer) and 0 <= seed < 2**32:
        return int(seed)
    return int(generator(seed).integers(2**32))


def positive_pair(name: str, value: Any, meaning: str) -> tuple[float, float]:
    """Two numbers above zero; ``meaning`` says what they are, as in ``"(shape, rate)"``."""
    array = positive(name, value)
    if array.shape != (2,):
        raise InputError(f"{name} is {reprlib.repr(value)}; give two numbers, {meaning}.")
    return float(array[0]), float(array[1])


def one_each(name: str, array: Array, size: int, per: str) -> Array:
    """A scalar repeated ``size`` times, or a vector of that length: one for each ``per``."""
    if array.shape not in ((), (size,)):
        raise InputError(
            f"{name} has shape {array.shape}; give one number, or {size}: one for each {per}."
        )
    return np.broadcast_to(array, (size,)).copy()


def require(name: str, array: Array, ok: Any, mend: str) -> None:
    """Name the first element of ``array`` at which ``ok`` is false."""
    if np.all(ok):
        return
    index = np.unravel_index(np.argmin(ok), array.shape)
    where = f"[{', '.join(map(str, index))}]" if index else ""
    raise InputError(f"{name}{where} is {array[index]:.15g}; {mend}.")
