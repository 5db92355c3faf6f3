"""What to say beside a finding: its likely cause, and the next step."""

from collections.abc import Mapping, Sequence

import numpy as np

from twinbayes._verdict import gaps
from twinbayes._verdict.chains import Diagnostics
from twinbayes._verdict.dependence import correlations, exact_columns
from twinbayes._verdict.funnels import Funnel
from twinbayes._verdict.outcome import sentences
from twinbayes._verdict.variables import Variable
from twinbayes.values import Array, Reference

_SEPARATED_R_HAT = 1.1
_NOTABLE_NECK = 0.01  # of the posterior
_STRONG, _ABSENT = 0.4, 0.15  # correlations; chance stays under the second in 1,000 draws


def on_modes(gap: gaps.Gap, variables: Sequence[Variable]) -> str:
    """For chains that keep out of a mode."""
    if other := gaps.swapped_with(gap, variables):
        return (
            f"This looks like label switching: {gap.element} and {other} can change places. Order "
            "them with transform=pm.distributions.transforms.ordered, so that there is one mode."
        )
    return "NUTS seldom crosses between modes: try pm.sample_smc, or a prior that rules one out."


def on_separate_modes(
    diagnostics: Diagnostics, variables: Sequence[Variable], uniforms: Mapping[str, Array]
) -> str:
    """For chains that disagree because each keeps to a mode of its own; or ""."""
    if diagnostics.r_hat < _SEPARATED_R_HAT:
        return ""
    variable = max(variables, key=lambda variable: variable.r_hat.max())
    gap = gaps.mode_missed_by_a_chain(
        variable, int(variable.r_hat.argmax()), uniforms[variable.name]
    )
    if gap is None or variable.may_repeat:
        return ""
    return f"{gap.as_mode()}, that not all chains visit. {on_modes(gap, variables)}"


def on_funnel(
    funnels: Sequence[Funnel],
    variables: Sequence[Variable],
    diagnostics: Diagnostics,
    suspect: str = "",
) -> str:
    """For a centred hierarchy that can explain the divergences or the ``suspect`` element."""
    by_name = {variable.name: variable for variable in variables}
    blamed = {suspect, *([diagnostics.ess_at, diagnostics.r_hat_at] * bool(diagnostics.complaints))}
    likely = [
        funnel
        for funnel in funnels
        if funnel.scale in by_name
        and (diagnostics.divergences or blamed.intersection(by_name[funnel.scale].names))
    ]
    if not likely:
        return ""
    effect, scale = min(likely, key=lambda funnel: by_name[funnel.scale].ess.min())
    neck = _on_neck(by_name[scale])
    if not (neck or diagnostics.complaints):
        return ""
    return sentences(
        f"{effect} is centred, with a scale set by {scale}; that makes a funnel, whose neck "
        "samplers miss.",
        neck,
        f"Write it not centred (non-centred): {effect} = mean + scale * z, with a standard z as "
        "the free variable.",
    )


def _on_neck(scale: Variable) -> str:
    if scale.marginal is None:
        return ""
    masses = scale.flat(scale.marginal.cdf(scale.values.min(axis=(0, 1)).astype(float)))
    neck = gaps.Gap(scale, int(masses.argmax()), 0, masses.max(), 1)
    return f"{neck.as_stretch()}." if neck.stop > _NOTABLE_NECK else ""


def on_independence(
    reference: Reference, variables: Sequence[Variable], rng: np.random.Generator
) -> str:
    """For draws with none of the posterior's correlations; or ""."""
    names = [name for variable in variables for name in variable.names]
    if len(names) < 2 or reference.sample is None:
        return ""
    right = np.triu(correlations(exact_columns(reference, variables, 4000, rng)), 1)
    found = correlations(np.concatenate([variable.columns for variable in variables], axis=-1))
    lost = np.abs(right) * (np.abs(found) < _ABSENT)
    i, j = np.unravel_index(lost.argmax(), lost.shape)
    if lost[i, j] < _STRONG:
        return ""
    return (
        f"{names[i]} and {names[j]} have a correlation of {right[i, j]:+.2f}, but of "
        f"{found[i, j]:+.2f} in the draws, as after mean-field ADVI: use NUTS, or a full-rank fit."
    )


def on_health(diagnostics: Diagnostics, cause: str = "") -> str:
    """The complaints about the chains, with their ``cause`` if one is known; or ""."""
    if not diagnostics.complaints:
        return ""
    *first, last = diagnostics.complaints
    listed = f"{', '.join(first)} and {last}" if first else last
    return f"The chains have {listed}. {cause or diagnostics.advice}"


def on_rounding(variable: Variable) -> str:
    """For a posterior that is narrower than the draws' precision."""
    column = int(np.argmax(variable.rounded_mass))
    return (
        f"{variable.precision} cannot hold this posterior: {variable.rounded_mass[column]:.1%} of "
        f"{variable.names[column]} rounds to a single number, so its draws cannot be judged. "
        "Use a less extreme prior, or compare a transformed variable such as its logit."
    )


def in_general(reference: Reference) -> str:
    """When no cause is known."""
    if reference.source == "density":
        return "Make sure that the draws are of this model, and then try another sampler."
    return "Check the model first, and then try another sampler."
