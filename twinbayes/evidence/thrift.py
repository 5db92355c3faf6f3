"""The work when evaluations are few: every one is kept, and the flow is trained on them again.

About half go to the final points. The draws take a part of the rest, and points from the flow, in a
few rounds, the remainder. The draws' share was tried on the zoo, and the rest set by judgement.
"""

from itertools import chain

import numpy as np

from twinbayes.evidence.budget import Budget, power_of_two
from twinbayes.evidence.run import FEWEST_POINTS, Chains, Run
from twinbayes.evidence.schedule import spend
from twinbayes.flow import candidates
from twinbayes.flow.adapt import Adapter
from twinbayes.flow.proposal import Proposal
from twinbayes.flow.sparse_basis import HESSIANS
from twinbayes.flow.states import States
from twinbayes.flow.target import Points, Target
from twinbayes.flow.train import retrain

DRAWS_SHARE = 0.2  # of all the evaluations
_FINAL_SHARE = 0.8  # of those that the draws leave, at most
_STEPS = (60, 100, 200)  # on the draws alone, and then after each round of new points
_MOST_KEPT = 2**14  # points a round
_LARGEST_STRUCTURED = 128  # parameters


def thrifty_run(target: Target, chains: Chains, budget: Budget, rng: np.random.Generator) -> Run:
    """A run that takes the target's count of evaluations no further than the goal allows."""

    def left() -> int:
        return int(budget.goal.evaluations) - target.evaluations

    final = power_of_two(_FINAL_SHARE * left())
    fitted, adapter = chains.half(0), Adapter(target, chains.half(1), rng, thrifty=True)
    states = States.fit(fitted.states, target.state_counts)
    fits = chain([candidates.gaussian(fitted, states)], candidates.simple(target, fitted, states))
    if 0 < target.dimension <= _LARGEST_STRUCTURED:
        rotate = HESSIANS * target.size <= (left() - final) / 4
        fits = chain(fits, candidates.structured(target, fitted, states, rotate=rotate))
    enough = budget.goal.se**2 * min(final, budget.fewest_points) / 16
    ranked = adapter.ranked(fits, enough)
    best = ranked[0].proposal
    if target.dimension and adapter.misfit(best) > enough:
        flow = next(candidate for candidate in ranked if candidate.trainable).deepened()
        best = adapter.closest(best, _trained(flow, fitted, adapter, left() - final))
    run = Run(best, target, chains, rng, points=min(final, FEWEST_POINTS), wary=True)
    spend(run, budget, power_of_two(run.sums.count + left()))
    return run


def _trained(flow: Proposal, known: Points, adapter: Adapter, evaluations: int) -> Proposal:
    """Train on the ``known`` draws, and on new points that take up to that many evaluations."""
    target, rng = adapter.target, adapter.rng
    pairs = min(evaluations // (len(_STEPS) - 1), _MOST_KEPT) // 2
    log_weight = np.zeros(known.x.shape[1])
    for done, steps in enumerate(_STEPS):
        if done and pairs:
            uniforms = flow.stream(target, 1, rng)(power_of_two(2 * pairs))[:, :pairs]
            points, weighted = flow.visit(target, uniforms)
            possible = np.flatnonzero(np.isfinite(weighted.log_weight))
            scale = np.median(flow.weigh(adapter.draws).log_weight)  # about log Z
            known = known.joined(points.take(possible))
            log_weight = np.append(log_weight, weighted.log_weight[possible] - scale)
        flow = adapter.closest(flow, retrain(flow, known, log_weight, steps, rng))
    return flow
