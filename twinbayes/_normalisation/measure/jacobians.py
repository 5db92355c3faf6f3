"""Hold a transform's stated log Jacobian to central differences of its backward map."""

from collections.abc import Callable

import numpy as np

from twinbayes._normalisation.measure.observations import TOLERANCE, Observation
from twinbayes.values import Array

type Backward = Callable[[Array], tuple[Array, Array]]
"""From an unconstrained point to its value, and the terms of the stated log Jacobian."""

_STEPS = (1e-4, 1e-5)  # their gap is the error
_MOST_COORDINATES = 1000  # that are coupled; each costs four evaluations at a point


@np.errstate(all="ignore")
def inspect(backward: Backward, point: Array, rng: np.random.Generator) -> Observation:
    """At one point.

    A value with more elements than coordinates lies on a surface. Its density is then either of
    the first elements that determine it, as on a simplex, or of the surface's own area.
    """
    value, stated = backward(point)
    blocks = _independent_blocks(backward, point, value, rng)
    coordinates = point.size // blocks
    if coordinates > _MOST_COORDINATES:
        detail = f"has a transform that couples over {_MOST_COORDINATES:,} values, too many to test"
        return Observation("transform", "untested", detail)

    def log_volumes(step: float) -> Array:
        shifts = step * np.tile(np.eye(coordinates), blocks).reshape(-1, *point.shape)
        columns = [backward(point + shift)[0] - backward(point - shift)[0] for shift in shifts]
        jacobians = np.reshape(columns, (coordinates, blocks, -1)).transpose(1, 2, 0) / (2 * step)
        if value.size == point.size:
            return np.linalg.slogdet(jacobians)[1].sum(keepdims=True)
        return np.sum([_on_surface(jacobian) for jacobian in jacobians], axis=0)

    coarse, fine = map(log_volumes, _STEPS)
    nearest = np.argmin(np.abs(stated.sum() - fine))
    gap, error = stated.sum() - fine[nearest], np.abs(coarse - fine)[nearest]
    if error < 0.01 and not abs(gap) <= TOLERANCE + 10 * error:
        detail = f"has a transform whose log_jac_det is off by {gap:+.3g}"
        return Observation("transform", "fail", detail)
    if error < 10 * TOLERANCE:
        return Observation("transform", "pass")
    return Observation("transform", "untested", "has a Jacobian that differences cannot resolve")


def _independent_blocks(
    backward: Backward, point: Array, value: Array, rng: np.random.Generator
) -> int:
    """The most equal runs of coordinates that are mapped each on its own."""

    def isolated(blocks: int, moved: Array) -> bool:
        step = rng.normal(size=(blocks, point.size // blocks)) * moved[:, None]
        change = backward(point + step.reshape(point.shape))[0] - value
        return not change.reshape(blocks, -1)[~moved].any()

    for axes in range(point.ndim, 0, -1):
        blocks = int(np.prod(point.shape[:axes]))
        # Any two blocks differ in some bit of their numbers.
        bits = (np.arange(blocks) >> np.arange(blocks.bit_length())[:, None]) % 2 == 1
        if value.size % blocks == 0 and all(isolated(blocks, x) for x in np.vstack([bits, ~bits])):
            return blocks
    return 1


def _on_surface(jacobian: Array) -> tuple[float, float]:
    """The log volumes of the first independent rows, by Gram and Schmidt, and of the surface."""
    basis, log_volume = np.empty((0, jacobian.shape[1])), 0.0
    for row in jacobian:
        rest = row - (basis @ row) @ basis
        if len(basis) < len(row) and np.linalg.norm(rest) > 1e-6 * np.linalg.norm(row):
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
            log_volume += float(np.log(np.linalg.norm(rest)))
    surface = np.log(np.abs(np.diag(np.linalg.qr(jacobian, "r")))).sum()
    return log_volume if len(basis) == jacobian.shape[1] else -np.inf, float(surface)
