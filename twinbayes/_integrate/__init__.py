"""The integration engine: importance sampling of any log density. It knows nothing of PyMC.

    rough draws ─ fit and choose a proposal ─ look for missed mass ─ weigh fresh points
                              ↑───────────────────────┘

Read ``engine.py`` first. Everything before the last step only places the points, so a poor choice
there costs precision and adds no bias.
"""

from twinbayes._integrate.budget import Goal
from twinbayes._integrate.engine import Integral, integrate
from twinbayes._integrate.sample import WeightedSample
from twinbayes._integrate.target import Structure, Target

__all__ = ["Goal", "Integral", "Structure", "Target", "WeightedSample", "integrate"]
