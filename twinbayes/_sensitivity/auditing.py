"""The audits of a model's normalisation, at as many settings as need them.

The mass that a transform cuts off a prior varies with the setting, and so can any finding. But the
audits cost more than a reweighting. So where they have found nothing at any corner of the grid, at
which the hyperparameters are most extreme, the settings in between are spared them.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._sensitivity.reweighting import Sample
from twinbayes._sensitivity.variants import Variant
from twinbayes.values import Estimate

_DRAWS = 256


class Auditor:
    """For the settings of one sweep, of which these are the ``corners``."""

    def __init__(self, corners: Iterable[int], rng: np.random.Generator) -> None:
        self._corners, self._rng = list(corners), rng
        self._corrections: dict[int, Estimate] = {}  # each is what an integral of 0 ± 0 becomes

    def corrected(self, i: int, variant: Variant, sample: Sample, integral: Estimate) -> Estimate:
        """The evidence at setting ``i``. The variant must have been entered."""
        # Models that a function built can differ in any way.
        correction = self._shared() if variant.data and not sample.undefined else None
        if correction is None:
            blank = Estimate(0.0, diagnostics=integral.diagnostics)
            draws = sample.draw(_DRAWS, self._rng)
            correction = normalisation.correct(
                blank, variant.density, draws, variant.declared, self._rng
            )
            self._corrections[i] = correction
        return replace(
            correction,
            value=integral.value + correction.value,
            se=math.hypot(integral.se, correction.se),
            method=integral.method,
            reliable=integral.reliable and correction.reliable,
            warnings=integral.warnings + correction.warnings,
            diagnostics={**correction.diagnostics, **integral.diagnostics},
        )

    def _shared(self) -> Estimate | None:
        found = list(self._corrections.values())
        if not all(i in self._corrections for i in self._corners):
            return None
        if any(x.value or x.warnings or x.data != found[0].data for x in found):
            return None
        return max(found, key=lambda x: x.se)
