"""The check that needs no sampling: log joint − log posterior = log evidence, at every point.

Against a reference from a model's own density the identity holds by construction. There it can
only ask whether the reference was made from this model.
"""

from dataclasses import replace

import numpy as np

from twinbayes._normalisation.observed import fingerprint
from twinbayes._pymc import Density
from twinbayes._pymc.content import differences
from twinbayes._verdict.outcome import TAUTOLOGY, Check
from twinbayes.values import Array, Estimate, Point, Reference

FIRST_FORMAT = Check(
    "identity",
    "skipped",
    "The reference was saved by an earlier release, which kept only its model's data and density "
    "at a few points. The bounds, the Deterministics, and the priors and Potentials away from "
    "those points could not be compared; make a new one to have them checked.",
)
_POINTS = 32
_MOST_NAMED = 5  # parts of a model in one sentence
_ROUNDING_MARGIN = 20  # the reference rounds too, by an amount that we cannot see


def check_identity(
    reference: Reference,
    density: Density,
    rng: np.random.Generator,
    prior_mass: Estimate | None = None,
) -> tuple[Check, float]:
    """Hold the model's log joint, without Jacobians, to the reference at its own draws.

    Also returns the gap that was put down to rounding: the model's evidence can be off by as much.
    A twin's prior is normalised, so the log of the model's ``prior_mass`` is taken off.
    """
    check, rounding = _compare_densities(reference, density, rng, prior_mass)
    if reference.source == "density":
        check = _compare_contents(reference, density, check)
    return check, rounding


def _compare_contents(reference: Reference, density: Density, by_density: Check) -> Check:
    """Two models can agree at every landmark, and differ in a bound or a Deterministic."""
    if reference.content is None:
        return FIRST_FORMAT if by_density is TAUTOLOGY else by_density
    changed, rewritten = differences(reference.content, density.model)
    if changed:
        detail = (
            f"The reference was made for a model that differs from this one in {_listed(changed)}; "
            "make a new one."
        )
        if by_density.outcome == "fail":
            return replace(by_density, detail=detail)
        return Check("identity", "inconclusive", detail)
    if rewritten and by_density.outcome == "skipped":
        detail = (
            f"The reference is of another parametrisation, so {_listed(rewritten)} could not be "
            "compared; it is taken to be of the same posterior."
        )
        return replace(by_density, detail=detail)
    return by_density


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _compare_densities(
    reference: Reference, density: Density, rng: np.random.Generator, prior_mass: Estimate | None
) -> tuple[Check, float]:
    own = reference.source == "density"
    known = reference.landmarks or _log_joint_at_draws(reference, rng)
    if known is None:
        return _not_compared(reference, density, "The reference has no joint density.")
    points, exact = known
    free = {slot.name for slot in density.slots}
    theirs = (reference.marginals.keys() & points.keys()) - set(reference.derived)
    if free != theirs:
        why = (
            f"The model's free variables ({', '.join(sorted(free))}) are not the reference's "
            f"({', '.join(sorted(theirs))}), so the densities cannot be compared."
        )
        return _not_compared(reference, density, why)
    inside = np.isfinite(exact)  # a draw can round onto the edge of the support
    if not inside.any():
        return _not_compared(reference, density, "The reference has no finite density to compare.")
    points = {name: x[inside] for name, x in points.items()}
    gap = density.log_joint(points) - exact[inside]
    tolerance = 1e-6 + 1e-12 * np.abs(exact[inside])
    if np.any(np.abs(gap) > tolerance):  # the bound is slow, and seldom needed
        tolerance += _ROUNDING_MARGIN * density.log_joint_rounding(points)
        tolerance += density.log_joint_rounding(points, "float32")
    se = 0 if reference.landmarks else reference.log_evidence.se
    if prior_mass is not None and not own:
        gap, se = gap - prior_mass.value, float(np.hypot(se, prior_mass.se))

    if fault := _fault(gap, tolerance, se):
        stale = " If the reference was made for another model or other data, make a new one."
        return Check("identity", "fail", fault + stale * own, p_value=0.0), 0.0
    if own:
        return TAUTOLOGY, 0.0
    detail = f"The log densities agree to {np.abs(gap).max():.1g} nats at {gap.size} points."
    return Check("identity", "pass", detail, p_value=1.0), float(np.abs(gap).max())


def log_integral(reference: Reference) -> float:
    """Of the model's log joint. The evidence differs where it makes up for a cut prior."""
    evidence = reference.log_evidence
    cut = evidence.diagnostics.get("log_prior_mass", 0.0) if reference.source == "density" else 0
    return evidence.value + cut


def _log_joint_at_draws(
    reference: Reference, rng: np.random.Generator
) -> tuple[Point, Array] | None:
    if reference.log_density is None or reference.sample is None:
        return None
    points = reference.draw(_POINTS, rng)
    return points, reference.log_density(points) + log_integral(reference)


def _fault(gap: Array, tolerance: Array, evidence_se: float) -> str:
    if not np.isfinite(gap).all():
        return (
            f"The model's density is zero, infinite or NaN at {np.sum(~np.isfinite(gap))} of "
            f"{gap.size} draws of the exact posterior. Check the priors' ranges."
        )
    if np.max(gap - tolerance) > np.min(gap + tolerance):
        return (
            f"The model is not the reference's: the gap between their log densities varies by "
            f"{np.ptp(gap):.3g} nats from point to point. Check the prior and the likelihood, "
            "and their parametrisation (rate or scale, variance or sd)."
        )
    if np.any(np.abs(gap) > tolerance + 5 * evidence_se):
        return (
            f"The model has the right posterior, but its log density is off by a constant, "
            f"{np.median(gap):+.6g} nats, and so is its evidence. Look for a dropped normalising "
            "constant, or for counts taken as a sequence."
        )
    return ""


def _not_compared(reference: Reference, density: Density, why: str) -> tuple[Check, float]:
    """The observed values can still show that a reference was made for other data."""
    made_for = reference.log_evidence.data if reference.source == "density" else None
    if made_for and (held := fingerprint(density)) and not made_for.matches(held):
        detail = "The reference was made for other data than the model holds; make a new one."
        return Check("identity", "inconclusive", detail), 0.0
    return Check("identity", "skipped", why), 0.0
