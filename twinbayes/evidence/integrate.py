"""The integral of a density, from draws of it: improve a proposal while that pays, then use it."""

import numpy as np

from twinbayes.evidence import diagnose
from twinbayes.evidence.bridge import COPIES
from twinbayes.evidence.budget import FIRST_STEPS, Budget, Goal
from twinbayes.evidence.run import Run
from twinbayes.flow.adapt import improvements
from twinbayes.flow.fit import first_proposal
from twinbayes.flow.states import States
from twinbayes.flow.target import Points, Target
from twinbayes.runtime.threads import one_thread
from twinbayes.values import Estimate
from twinbayes.values.findings import Finding, annotate


def integrate(
    target: Target, draws: Points, chains: int, rng: np.random.Generator, goal: Goal
) -> Estimate:
    """The log of the integral of ``target``. The ``draws`` come chain after chain."""
    # Far points overflow, and end with a weight of 0. The matrices are too small for threads.
    with np.errstate(all="ignore"), one_thread():
        run = _final_run(target, draws, chains, rng, Budget.of(target, goal))
        diagnostics = diagnose.measure(run) | {"degrees_of_freedom": COPIES - 1}
    findings = list(diagnose.judge(diagnostics))
    value, se, *_ = run.bridge
    if goal.insist and se > goal.se:
        message = f"target_se={goal.se:g} is out of reach; the work stopped at {se:.2g}."
        findings.append(Finding(message, harmless=True))
    return annotate(Estimate(value, se, "bridge sampling", diagnostics=diagnostics), findings)


def _final_run(
    target: Target, draws: Points, chains: int, rng: np.random.Generator, budget: Budget
) -> Run:
    """That of the first proposal to reach the goal more cheaply than by further training."""
    columns = np.arange(draws.x.shape[1]).reshape(chains, -1)
    first_halves = draws.take(np.array_split(columns, 2, axis=1)[0].ravel())
    states = States.fit(first_halves.states, target.state_counts)
    gaussian = first_proposal(first_halves, states, scores=True, warped=False)
    run = Run(gaussian, target, draws, chains, rng)
    if _reaches_goal(run, budget, FIRST_STEPS):
        return run

    rounds = budget.rounds(hopeful=_shortfall(run, budget, FIRST_STEPS) < 100)
    for done, proposal in enumerate(improvements(gaussian, target, first_halves, rounds, rng), 1):
        run = Run(proposal, target, draws, chains, rng)
        if done < len(rounds) and _reaches_goal(run, budget, rounds[done]):
            return run
    _spend(run, budget, budget.most_points)
    return run


def _reaches_goal(run: Run, budget: Budget, steps: int) -> bool:
    """Go on with the run if it promises to cost less than ``steps`` steps of training."""
    if not _shortfall(run, budget, steps) < 1:
        return False
    _spend(run, budget, min(2 * budget.points_worth(steps), budget.most_points))
    return run.bridge.se <= budget.goal


def _shortfall(run: Run, budget: Budget, steps: int) -> float:
    """The points that plain Monte Carlo would need, over those that cost as much as ``steps``."""
    if run.bridge.effective_points < run.sums.count / 10:
        return np.inf  # its error bar is not to be believed
    return run.sums.count * np.square(run.bridge.se / budget.goal) / budget.points_worth(steps)


def _spend(run: Run, budget: Budget, limit: float) -> None:
    """Double the points until the goal or the limit is reached."""
    run.extend(budget.fewest_points)
    while run.bridge.se > budget.goal and (count := run.sums.count) < limit:
        # Beyond the usual work, give up a goal that even an error falling as 1/points would miss.
        if count >= budget.usual_points and count * run.bridge.se / budget.goal > limit:
            return
        run.extend(2 * count)
