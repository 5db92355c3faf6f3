"""One replication: simulate, fit and judge."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from twinbayes._calibrate.ranks import ranks_of_truth

OUTCOMES = ("pass", "fail", "inconclusive", "error")


@dataclass(frozen=True)
class FamilySettings:
    """All that decides a family's replications. Their number does not, so a sweep can grow."""

    family: str
    seed: int = 1
    level: float = 0.01
    sampler: str = "nutpie"
    draws: int = 1000


@dataclass(frozen=True)
class ModelSettings:
    """The same for a user's model, which is known by a digest."""

    model: str
    seed: int
    sampler: str
    draws: int
    chains: int


@dataclass(frozen=True)
class Replication:
    """``outcome`` is the verdict, or "error" if it raised. ``reason`` is empty for a pass.

    A fit of a user's model has no reference: it passes if it mixed, and else is inconclusive.
    """

    index: int
    outcome: str
    reason: str = ""
    ranks: dict[str, int] = field(default_factory=dict)


def replicate(settings: FamilySettings, index: int) -> Replication:
    """The same for given settings and index, on whichever worker and in whichever order."""
    from twinbayes._calibrate.families import FAMILIES
    from twinbayes._check.checking import check

    rng = np.random.default_rng([settings.seed, zlib.crc32(settings.family.encode()), index])
    try:
        simulation = FAMILIES[settings.family](rng)
        result = check(
            simulation.case,
            sampler=settings.sampler,
            draws=settings.draws,
            level=settings.level,
            seed=int(rng.integers(2**32)),
        )
        ranks = ranks_of_truth(simulation.truth, simulation.log_likelihood, result.draws, rng)
    except Exception as error:
        return Replication(index, "error", f"{type(error).__name__}: {error}")
    return Replication(index, result.verdict, result.reason * (result.verdict != "pass"), ranks)
