"""How well a model predicts data that it has not seen."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.values.arrays import Array


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The log predictive density of each held-out row or group.

    The standard errors ``log_score_se`` and ``mse_se`` are those of a sum or mean of independent
    terms, as in ArviZ, and measure the luck of the data. The errors are those of the computation.

    Attributes
    ----------
    row
        The numbers of the held-out rows, in order.
    residual
        For each row, y minus its predictive mean. It is NaN but for the regression cases.
    log_density
        For each row, or for each of the groups if there are any.
    error
        The numerical standard error of each log density, which is 0 for a closed form.
    reliable, warnings
        Whether all those errors can be believed, and if not, why and for which rows.
    group
        The label of each group, in the order in which they first appear; None if rows were scored.
    log_score_error
        The numerical standard error of the ``log_score``. The scores' errors are correlated.
    effective_parameters
        By how much the score falls short of the fit to the same data: ArviZ's ``p``, where known.
    folds
        Their number, or None if one row or group was left out at a time.
    """

    row: Array
    residual: Array
    log_density: Array
    error: Array | float = 0.0
    reliable: bool = True
    warnings: tuple[str, ...] = ()
    group: Array | None = None
    log_score_error: float = 0.0
    effective_parameters: float = math.nan
    folds: int | None = None

    @property
    def log_score(self) -> float:
        """The sum of the log densities: ArviZ's elpd. Higher is better."""
        return float(self.log_density.sum())

    @property
    def log_score_se(self) -> float:
        return float(self.log_density.std() * np.sqrt(self.log_density.size))

    @property
    def mse(self) -> float:
        """The mean squared residual. Lower is better."""
        return float(np.mean(self.residual**2))

    @property
    def mse_se(self) -> float:
        return float(np.std(self.residual**2) / np.sqrt(self.row.size))

    def to_arviz(self) -> Any:
        """An ``ELPDData`` for ``az.compare``. Its ``warning`` is set if it is not ``reliable``."""
        import xarray as xr
        from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOKFold

        dim, labels = ("row", self.row) if self.group is None else ("group", self.group)
        fields: dict[str, Any] = {
            "elpd": self.log_score,
            "se": self.log_score_se,
            "p": self.effective_parameters,
            "n_samples": 0,  # no posterior draws were used
            "n_data_points": len(labels),
            "scale": "log",
            "warning": not self.reliable,
            "good_k": None,
            "elpd_i": xr.DataArray(self.log_density, {dim: labels}, dim),
        }
        return (
            ELPDDataLOOKFold(**fields, n_folds=self.folds) if self.folds else ELPDDataLOO(**fields)
        )

    def __repr__(self) -> str:
        parts = [f"log score {self.log_score:.2f} ± {self.log_score_se:.2f}"]
        if self.log_score_error:
            parts.append(f"numerical error {self.log_score_error:.2g}")
        if not math.isnan(self.mse):
            parts.append(f"mean squared error {self.mse:.4g} ± {self.mse_se:.2g}")
        if not self.reliable:
            parts.append("not reliable")
        count = f"{self.log_density.size} {'rows' if self.group is None else 'groups'}"
        return "\n".join([f"HeldOut({count}: {', '.join(parts)})", *self.warnings])
