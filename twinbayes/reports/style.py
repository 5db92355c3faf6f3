"""The look of the reports' figures, for an experiment's own."""

from twinbayes._records.style import EXACT, MUTED, PALETTE, SAMPLED, figure

__all__ = ["EXACT", "MUTED", "PALETTE", "SAMPLED", "figure"]
