"""The records that every layer shares."""

from twinbayes._errors import InputError
from twinbayes.values.arrays import Array, Point, Seed
from twinbayes.values.estimate import Estimate
from twinbayes.values.fingerprint import Fingerprint
from twinbayes.values.marginals import Marginal
from twinbayes.values.prior import Prior
from twinbayes.values.reference import Reference

__all__ = [
    "Array",
    "Estimate",
    "Fingerprint",
    "InputError",
    "Marginal",
    "Point",
    "Prior",
    "Reference",
    "Seed",
]
