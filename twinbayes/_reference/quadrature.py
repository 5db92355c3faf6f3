"""A reference for any PyMC model with up to three continuous parameters."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._integrate import Goal
from twinbayes._pymc import Density, compile_density
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.copies import private_copy
from twinbayes._pymc.integral import integrate_model
from twinbayes._reference.assembly import assemble
from twinbayes._reference.one_parameter import integrate_line
from twinbayes._runtime.progress import progress_bar
from twinbayes._runtime.quiet import quiet
from twinbayes.values import InputError, Reference

MAX_PARAMETERS = 3
# The errors of the CDFs: where the density is cheap, and at the least. 4,000 draws have 0.008.
_GOAL = Goal(((5e-4, 8), (2e-3, np.inf)), of_cdf=True)
_KEPT = 2**18  # points to draw from
_QUANTILES = 2049  # between which a straight line is within 1e-6 of a normal CDF


@quiet()
def quadrature(
    model: Any, *, improper: str | Iterable[str] = (), potentials: Mapping[str, str] | None = None
) -> Reference:
    """The posterior and evidence of a small model, without MCMC, for ``tb.compare``.

    One parameter is integrated by adaptive quadrature, two or three by quasi-Monte Carlo. The
    answer states its errors; if they cannot be believed, ``reliable`` is false and nothing can
    pass against it. It reads the model's own density, so it judges a sampler, not the model.

    Parameters
    ----------
    model
        A PyMC or Bambi model with at most three continuous parameters. A simplex of K elements
        counts as K − 1.
    improper
        The variables with a flat prior, which the evidence is to count as density 1.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.

    Examples
    --------
    >>> reference = tb.quadrature(tb.cases.coin(2, 8).model)
    >>> round(reference.log_evidence.value, 6)
    -2.397895
    """
    copy = private_copy(as_pymc(model)[0])
    declared = normalisation.admit(copy, improper, potentials)
    density, rng = compile_density(copy), np.random.default_rng(0)
    _require_small(density)
    with progress_bar("Quadrature") as report:
        integrate = (
            partial(integrate_line, density, rng, flat=declared.improper)
            if density.size == 1
            else partial(
                integrate_model, density, _GOAL, rng, flat=declared.improper, report=report
            )
        )
        return assemble(
            integrate,
            model,
            density,
            declared,
            rng,
            keep=_KEPT,
            deterministics=False,
            quantiles=_QUANTILES,
        )


def _require_small(density: Density) -> None:
    if discrete := [slot.name for slot in density.slots if slot.discrete]:
        raise InputError(
            f"The model's variable {discrete[0]} is discrete, and quadrature takes continuous "
            "ones only; sum it out, as pm.Mixture does."
        )
    if not 1 <= density.size <= MAX_PARAMETERS:
        names = ", ".join(slot.name for slot in density.slots) or "none"
        raise InputError(
            f"The model has {density.size} free parameters ({names}), and quadrature takes 1 to "
            f"{MAX_PARAMETERS}. tb.reference takes more."
        )
