"""The chains' diagnostics over all variables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from twinbayes._verdict import chains
from twinbayes._verdict.chains import MOST_R_HAT, SEPARATED_R_HAT, Diagnostics
from twinbayes._verdict.scores import LEAST_ESS
from twinbayes._verdict.variables import Variable


def diagnose(variables: Sequence[Variable], tree: xr.DataTree) -> Diagnostics:
    """The worst of each diagnostic. A derived variable counts only if the chains part on it."""
    sizes, divergences = tree["posterior"].sizes, chains.count_divergences(tree)
    shape = sizes["chain"], sizes["draw"]
    free = [variable for variable in variables if not variable.derived]
    if not free:
        return Diagnostics(*shape, float(np.prod(shape)), 1.0, divergences)
    names = [name for variable in free for name in variable.names]
    ess = np.concatenate([variable.ess for variable in free])
    r_hat = np.concatenate([variable.r_hat for variable in free])
    low = [chains.ess_by_chance(v.ess)[v.ess < LEAST_ESS] for v in free]
    high = [chains.r_hat_by_chance(v.columns[..., v.r_hat > MOST_R_HAT], len(names)) for v in free]
    found = Diagnostics(
        *shape,
        ess=float(ess.min()),
        r_hat=float(r_hat.max()),
        divergences=divergences,
        ess_at=names[ess.argmin()],
        r_hat_at=names[r_hat.argmax()],
        ess_by_chance=bool(ess.min() < LEAST_ESS and np.concatenate(low).all()),
        r_hat_by_chance=bool(r_hat.max() > MOST_R_HAT and np.concatenate(high).all()),
        resampled=bool(free[0].repeat_chance * ess.min() > 0.5),  # copies halve the ESS
    )
    for variable in (v for v in variables if v.derived):
        tested = np.where(variable.judged, variable.r_hat, 1)
        found = with_r_hat(found, float(tested.max()), variable.names[tested.argmax()])
    return found


def with_r_hat(diagnostics: Diagnostics, r_hat: float, at: str) -> Diagnostics:
    """Chains can agree on each free variable, and still be apart in a function of several."""
    if r_hat <= SEPARATED_R_HAT or diagnostics.r_hat > SEPARATED_R_HAT:
        return diagnostics
    return replace(diagnostics, r_hat=r_hat, r_hat_at=at, r_hat_by_chance=False)
