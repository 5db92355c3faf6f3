"""``audit``: test each of a model's distributions against itself."""

from typing import Any

import numpy as np
import pymc as pm

from twinbayes._audit import variable
from twinbayes._audit.parameters import prepare
from twinbayes._audit.result import Audit
from twinbayes._check.comparison import checked_level
from twinbayes._normalisation.measure.observations import Observation
from twinbayes._pymc.conversion import as_pymc
from twinbayes._runtime.pymc_internals import RandomVariable
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes.values import InputError, validate

_POTENTIAL = Observation(
    "density", "untested", "is a Potential, which has no distribution of its own"
)


@quiet()
def audit(model: Any, seed: int | None = None, *, level: float = 0.01) -> Audit:
    """Test every variable's density, generator, CDF, transform and gradient against one another.

    Each variable, observed ones too, is tested at values of its parents drawn from the prior.
    The posterior is never sampled.

    Parameters
    ----------
    model
        A PyMC or Bambi model.
    seed
        Chosen at random if not given, and recorded in the result.
    level
        The chance that a right model gets ``fail``, over all the checks together.

    Returns
    -------
    Audit
        With ``verdict``, ``reason``, ``table`` and ``untested``.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     x = pm.CustomDist("x", logp=lambda x: -(x**2) / 2)
    >>> tb.audit(model, seed=1).reason[:36]
    '`x` integrates to 2.506628 ± 0.00000'
    """
    model, _ = as_pymc(model)
    level = checked_level(level)
    seed = validate.recorded_seed(seed)
    if not model.basic_RVs:
        raise InputError("The model has no random variables, so there is nothing to audit.")
    rng = np.random.default_rng(seed)
    # An open model of the user's would take the variables that are made here for its own.
    with one_thread(), pm.Model(model=None):
        subjects, settings = prepare(model, rng)
        found = [
            variable.inspect(subject, settings, level / len(subjects), stream)
            for subject, stream in zip(subjects, rng.spawn(len(subjects)), strict=True)
        ]
    found += [variable.untested(term.name, False, _POTENTIAL) for term in model.potentials]
    return Audit(tuple(found), level, seed)


def model_of(distribution: Any) -> pm.Model:
    """A model of one variable, ``x``, that has this distribution."""
    op = getattr(getattr(distribution, "owner", None), "op", None)
    if not isinstance(op, RandomVariable | pm.SymbolicRandomVariable):
        raise InputError(
            f"distribution is a {type(distribution).__name__} that is no PyMC distribution; give "
            "one such as pm.Gamma.dist(2, 3) or pm.CustomDist.dist(...)."
        )
    with quiet(), pm.Model(model=None) as model:
        # Registering names a variable, so it is done to a copy.
        model.register_rv(distribution.owner.clone().outputs[distribution.index], "x")
    return model
