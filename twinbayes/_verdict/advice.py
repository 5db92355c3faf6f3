"""What to say after a finding: its likely cause, and the next step.

Each is a clause that ``next_step`` makes a sentence of, or is empty if it might not be true.
"""

from collections.abc import Collection, Sequence

import numpy as np

from twinbayes._verdict import gaps, symmetries
from twinbayes._verdict.chains import SEPARATED_R_HAT, Diagnostics
from twinbayes._verdict.funnels import Funnel
from twinbayes._verdict.joint import JointDensity
from twinbayes._verdict.variables import Variable
from twinbayes._verdict.wording import listed
from twinbayes.values import Reference

HAND_OVER = "For right draws, call result.reference.to_datatree()."


def on_mode(gap: gaps.Gap, joint: JointDensity, in_chain: int = 0) -> str:
    """For a chain that keeps out of a mode."""
    return symmetries.explain(gap, in_chain, joint) or (
        "NUTS seldom crosses between modes, so try pm.sample_smc"
    )


def on_separate_modes(diagnostics: Diagnostics, joint: JointDensity) -> str:
    """For chains that disagree because each keeps to a mode of its own."""
    if diagnostics.r_hat <= SEPARATED_R_HAT:
        return ""
    worst = sorted(joint.variables, key=lambda variable: -variable.r_hat.max())
    for variable in (v for v in worst if v.r_hat.max() > SEPARATED_R_HAT and not v.discrete):
        if missed := gaps.mode_missed_by_a_chain(variable, int(variable.r_hat.argmax())):
            gap, chain = missed
            return f"{gap.as_mode()}, that not all chains visit, and {on_mode(gap, joint, chain)}"
    return ""


def on_funnel(
    funnels: Sequence[Funnel],
    variables: Sequence[Variable],
    diagnostics: Diagnostics,
    suspects: Collection[str] = (),
) -> str:
    """For a centred hierarchy whose scale is among the ``suspects``, or is what mixes worst."""
    by_name = {variable.name: variable for variable in variables}
    blamed = {*suspects, *([diagnostics.ess_at, diagnostics.r_hat_at] * (not diagnostics.mixed))}
    likely = [
        funnel
        for funnel in funnels
        if (scale := by_name.get(funnel.scale)) and blamed.intersection(scale.names)
    ]
    if not likely:
        return ""
    effect, scale_name, formula, z, note = min(likely, key=lambda x: by_name[x.scale].ess.min())
    return (
        f"the scale of {effect} is set by {scale_name}, a funnel, so write it not centred: "
        f"{effect} = {formula}{f', {note}' * bool(note)}, with z ~ {z} as the free variable"
    )


def on_lost_correlation(lost: str) -> str:
    """For draws that lack a strong correlation of the posterior."""
    return lost and f"{lost}, as after mean-field ADVI, so use NUTS or a full-rank fit"


def in_general(reference: Reference) -> str:
    """When no cause is known."""
    if reference.source == "density":
        return "make sure that the draws are of this model, and then try another sampler"
    return "check the model first, and then try another sampler"


def next_step(diagnostics: Diagnostics, cause: str) -> str:
    """One sentence, of the complaints about the chains and the ``cause`` or the usual remedy."""
    if diagnostics.complaints:
        return f"The chains have {listed(diagnostics.complaints)}; {cause or diagnostics.advice}."
    return cause and f"{cause[0].upper()}{cause[1:]}."


def on_rounding(variable: Variable) -> str:
    """Two sentences, for a posterior that is narrower than the draws' precision."""
    column = int(np.lexsort([variable.rounded_mass, variable.too_coarse])[-1])
    name, mass = variable.names[column], variable.rounded_mass[column]
    if variable.printing and not mass:
        return (
            f"The draws are rounded to {variable.printing.digits} digits, which cannot hold the "
            f"posterior of {name}, so they cannot be judged. Save them with more digits."
        )
    return (
        f"{variable.precision} cannot hold this posterior: {mass:.1%} of {name} rounds to a single "
        "number, so its draws cannot be judged. Use a less extreme prior, or compare a transformed "
        "variable such as its logit."
    )
