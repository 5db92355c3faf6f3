"""The integral of a density, from draws of it that cover it in the right proportions."""

import numpy as np

from twinbayes._runtime.threads import one_thread
from twinbayes.evidence import diagnose
from twinbayes.evidence.bridge import COPIES
from twinbayes.evidence.budget import Budget, Goal
from twinbayes.evidence.run import FEWEST_POINTS, Chains, Run, better
from twinbayes.evidence.schedule import POOR, Schedule
from twinbayes.evidence.thrift import thrifty_run
from twinbayes.flow.target import Points, Target
from twinbayes.values import Estimate
from twinbayes.values.findings import Finding, annotate


def integrate(
    target: Target, draws: Points, chains: int, rng: np.random.Generator, goal: Goal
) -> Estimate:
    """The log of the integral of ``target``. The ``draws`` come chain after chain."""
    # Far points overflow, and end with a weight of 0. The matrices are too small for threads.
    with np.errstate(all="ignore"), one_thread():
        return against(goal, report(final_run(target, Chains(draws, chains), rng, goal)))


def final_run(target: Target, chains: Chains, rng: np.random.Generator, goal: Goal) -> Run:
    budget = Budget.of(target, goal)
    schedule = Schedule(target, chains, budget, rng)
    if not schedule.ample:
        return thrifty_run(target, chains, budget, rng)
    run = schedule.final_run()
    # A limit may have ruled out the usual second attempt, and still allow for a thrifty one.
    poor = not (run.overlaps and run.bridge.se <= max(goal.se, POOR))
    if poor and FEWEST_POINTS < goal.evaluations - target.evaluations < np.inf:
        return better(run, thrifty_run(target, chains, budget, rng))
    return run


def report(run: Run) -> Estimate:
    """A run's estimate, with its diagnostics and what they say."""
    diagnostics = diagnose.measure(run) | {"degrees_of_freedom": COPIES - 1}
    value, se, *_ = run.bridge
    estimate = Estimate(value, se, "bridge sampling", diagnostics=diagnostics)
    return annotate(estimate, list(diagnose.judge(diagnostics)))


def against(goal: Goal, estimate: Estimate) -> Estimate:
    """The estimate, with a note if it has missed a goal that was insisted on."""
    if not (goal.insist and estimate.se > goal.se):
        return estimate
    message = f"target_se={goal.se:g} is out of reach; the work stopped at {estimate.se:.2g}."
    return annotate(estimate, [Finding(message, harmless=True)])
