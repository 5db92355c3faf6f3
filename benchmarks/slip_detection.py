"""Which route finds which slip, how often, and in how many CPU seconds; and the false alarms.

    python benchmarks/slip_detection.py [--runs 5] [--routes audit] [--slips NAME] [--log FILE]

The last two rows have no slip, so their failures are false alarms: the right models in turn, with
NUTS, and the waiting times with exact draws. Runs are appended to the log as they come, so the same
command resumes, and the table is of the whole log.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from evidence_sweep import read
from planted_slips import SAMPLER_SLIPS, SLIPS, WITH_A_TWIN, conjugate, twin, waits

import twinbayes as tb
from twinbayes._verdict import chains
from twinbayes.values.draws import arrays

RIGHT_MODELS, RIGHT_SAMPLER = "none: right models", "none: exact draws"
ROWS = [*SLIPS, *SAMPLER_SLIPS, RIGHT_MODELS, RIGHT_SAMPLER]


def by_r_hat(model, sampler, seed):
    draws = arrays(tb.sampling.sample(model, sampler, seed=seed))
    worst = max(np.max(chains.r_hat(x)) for x in draws.values())
    return "fail" if worst > chains.MOST_R_HAT else "pass"


def by_twin(model, sampler, seed):
    return tb.check(twin(), model=model, sampler=sampler, seed=seed).verdict


def by_reference(model, sampler, seed):
    return tb.check(model, idata=tb.sampling.sample(model, sampler, seed=seed), seed=seed).verdict


def by_audit(model, sampler, seed):
    return tb.audit(model, seed).verdict


def by_calibration(model, sampler, seed):
    return tb.calibrate(model, sampler, seed=seed).verdict


ROUTES = {
    "R-hat": by_r_hat,
    "twin": by_twin,
    "reference": by_reference,
    "audit": by_audit,
    "calibrate": by_calibration,
}


def problem(slip, route, run):
    """The model and the sampler, or None if the route does not apply."""
    names = WITH_A_TWIN if route == "twin" else list(SLIPS)
    if slip == RIGHT_MODELS:
        return SLIPS[names[run % len(names)]](False), None
    if slip in SLIPS:
        return (SLIPS[slip](True), None) if slip in names else None
    return waits(), SAMPLER_SLIPS.get(slip, conjugate)


def table(log):
    """In each cell: the runs that got ``fail``, any that were inconclusive, and the median time."""

    def cell(runs):
        counts = runs["verdict"].value_counts()
        unsure = f" ({counts['inconclusive']} ?)" if "inconclusive" in counts else ""
        return f"{counts.get('fail', 0)}/{len(runs)}{unsure}, {runs['seconds'].median():.1f} s"

    cells = log.groupby(["slip", "route"]).apply(cell).unstack()
    rows = cells.reindex(index=ROWS, columns=list(ROUTES)).astype(object).fillna("–").itertuples()
    lines = [["Slip", *ROUTES], ["---"] * (len(ROUTES) + 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--slips", nargs="+", choices=ROWS, default=ROWS, metavar="NAME")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--log", type=Path, default=Path("build/slips.jsonl"))
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    rows = read(options.log)
    done = {(row["slip"], row["route"], row["run"]) for row in rows}
    with options.log.open("a", buffering=1) as log:
        for run, i, j in np.ndindex(options.runs, len(options.slips), len(options.routes)):
            slip, route = options.slips[i], options.routes[j]
            if (slip, route, run) in done or not (planted := problem(slip, route, run)):
                continue
            start = time.process_time()
            verdict = ROUTES[route](*planted, seed=run)
            row = {"slip": slip, "route": route, "run": run, "verdict": verdict}
            rows.append(row | {"seconds": time.process_time() - start})
            log.write(json.dumps(rows[-1]) + "\n")
    print(table(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
