"""Which route finds which slip, how often, and in how many CPU seconds; and the false alarms.

python benchmarks/slip_detection.py [--runs 100] [--routes audit calibrate ...] [SLIP ...]

The row "none" is of the right models and the exact sampler, so its failures are false alarms.
"""

import argparse
import time
from functools import partial

import numpy as np
from planted_slips import SAMPLER_SLIPS, SLIPS, WITH_A_TWIN, conjugate, twin, waits

import twinbayes as tb
from twinbayes.values.draws import arrays
from twinbayes.verdict import chains


def draws_of(model, sampler, seed):
    return tb.sampling.sample(model, sampler, seed=seed)


def by_twin(model, sampler, seed):
    return tb.check(twin(), model=model, sampler=sampler, seed=seed).verdict == "fail"


def by_reference(model, sampler, seed):
    return tb.check(model, idata=draws_of(model, sampler, seed), seed=seed).verdict == "fail"


def by_audit(model, sampler, seed):
    return tb.audit(model, seed).verdict == "fail"


def by_calibration(model, sampler, seed):
    return tb.calibrate(model, sampler, seed=seed).verdict == "fail"


def by_r_hat(model, sampler, seed):
    draws = arrays(draws_of(model, sampler, seed))
    return max(np.max(chains.r_hat(x)) for x in draws.values()) > chains.MOST_R_HAT


ROUTES = {
    "R-hat": by_r_hat,
    "twin": by_twin,
    "reference": by_reference,
    "audit": by_audit,
    "calibrate": by_calibration,
}


def problem(slip, route, run):
    """The model and the sampler. The audit's false alarms are over each right model in turn."""
    if slip in SLIPS:
        return SLIPS[slip](True), None
    if slip == "none" and route == "audit":
        return list(SLIPS.values())[run % len(SLIPS)](False), None
    return waits(), SAMPLER_SLIPS.get(slip, conjugate)


def cell(slip, route, runs):
    if route == "twin" and slip in SLIPS and slip not in WITH_A_TWIN:
        return "no twin"
    start = time.process_time()
    found = sum(ROUTES[route](*problem(slip, route, run), seed=run) for run in range(runs))
    return f"{found}/{runs}, {(time.process_time() - start) / runs:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slips", nargs="*", default=[*SLIPS, *SAMPLER_SLIPS, "none"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    options = parser.parse_args()
    print(f"| Slip | {' | '.join(options.routes)} |")
    for slip in options.slips:
        cells = map(partial(cell, slip, runs=options.runs), options.routes)
        print(f"| {slip} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
