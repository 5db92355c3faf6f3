"""What a sweep adds up to, in memory that does not grow with its length."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from twinbayes._calibrate.ranks import RANKS
from twinbayes._calibrate.replication import Replication
from twinbayes.values import Array

_EXAMPLES = 10


@dataclass
class SweepTally:
    """The same whatever the order of the replications.

    ``examples`` keeps the lowest-numbered few of each outcome but a pass.
    """

    counts: Counter[str] = field(default_factory=Counter)
    ranks: dict[str, Array] = field(default_factory=dict)
    examples: dict[str, list[Replication]] = field(default_factory=lambda: defaultdict(list))

    def add(self, replication: Replication) -> None:
        outcome = replication.outcome
        self.counts[outcome] += 1
        for quantity, rank in replication.ranks.items():
            self.ranks.setdefault(quantity, np.zeros(RANKS, dtype=int))[rank] += 1
        if outcome != "pass":
            kept = [*self.examples[outcome], replication]
            self.examples[outcome] = heapq.nsmallest(_EXAMPLES, kept, key=lambda r: r.index)

    def interval(self, outcome: str, confidence: float = 0.95) -> tuple[float, float]:
        """Clopper and Pearson's interval for the rate of an outcome."""
        test = stats.binomtest(self.counts[outcome], self.counts.total())
        low, high = test.proportion_ci(confidence)
        return float(low), float(high)
