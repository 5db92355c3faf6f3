"""How often one check finds each planted bug, beside the usual diagnostics and SBC.

python benchmarks/bug_detection.py [--checks 200] [--fits 400] [--jobs N] [BUG ...]
"""

import argparse
import zlib
from functools import partial

import numpy as np
from planted_bugs import BUGS, judge
from scipy import stats

import twinbayes as tb
from twinbayes._calibrate.ranks import RANKS, departure, ranks_of_truth
from twinbayes._runtime import parallel
from twinbayes._runtime.quiet import quiet
from twinbayes._verdict.chains import LEAST_ESS, MOST_R_HAT
from twinbayes.values.draws import arrays

LEVEL = 0.01
SBC_SIZES = (5, 10, 20, 50, 100, 200)


def measure(name, checks, fits):
    """The first fits are full checks; the rest only give ranks, so one short chain will do."""
    bug, found, noticed, ranks = BUGS[name], 0, np.zeros(3), []
    for index in range(max(checks, fits)):
        rng = np.random.default_rng([1, zlib.crc32(name.encode()), index])
        simulation = bug.simulate(rng)
        case = simulation.case
        if index < checks:
            result = judge(bug, case, rng, LEVEL)
            health, draws = result.diagnostics, result.draws
            found += result.verdict == "fail"
            noticed += [health.r_hat > MOST_R_HAT, health.ess < LEAST_ESS, health.divergences > 0]
        elif bug.model:
            seed = int(rng.integers(2**32))
            with quiet():
                draws = arrays(tb.sampling.sample(bug.model(case.data), chains=1, seed=seed))
        else:
            draws = bug.draws(case, rng)
        ranks.append(ranks_of_truth(simulation.truth, simulation.log_likelihood, draws, rng))
    low, high = stats.binomtest(found, checks).proportion_ci()
    cells = [
        name,
        "`tb.check`" if bug.model else "`tb.compare`",
        f"{found / checks:.1%} ({low:.1%} to {high:.1%})",
        *(f"{count / checks:.1%}" for count in noticed),
        fits_needed(ranks),
    ]
    return f"| {' | '.join(cells)} |"


def fits_needed(ranks):
    """The fewest fits with which SBC rejects 95% of the time, over random subsets of ours."""
    rng = np.random.default_rng(0)
    table = {quantity: np.array([row[quantity] for row in ranks]) for quantity in ranks[0]}

    def rejects(size):
        chosen = rng.choice(len(ranks), size, replace=False)
        histograms = {name: np.bincount(x[chosen], minlength=RANKS) for name, x in table.items()}
        return departure(histograms).p_value < LEVEL

    sizes = [size for size in SBC_SIZES if 2 * size <= len(ranks)]
    enough = (size for size in sizes if np.mean([rejects(size) for _ in range(400)]) >= 0.95)
    return str(next(enough, f"over {max(sizes, default=0)}"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", default=list(BUGS))
    parser.add_argument("--checks", type=int, default=200)
    parser.add_argument("--fits", type=int, default=400)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    print("| Bug | Judged by | Found by one check | R-hat | ESS | Divergences | Fits for SBC |")
    print("| --- | --- | --- | ---: | ---: | ---: | ---: |")
    work = partial(measure, checks=options.checks, fits=options.fits)
    for row in parallel.unordered(work, options.bugs, jobs=options.jobs):
        print(row, flush=True)


if __name__ == "__main__":
    main()
