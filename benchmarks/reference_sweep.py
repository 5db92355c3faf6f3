"""Whether tb.reference's stated errors are true, and how often it fails right draws.

    python benchmarks/reference_sweep.py [--runs 200] [--jobs N] [MODEL ...]

Each run makes a reference with a new seed, holds it to the truth from reference_truths.py, and
checks 4 × 1,000 new exact draws against it at level 0.01.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
from reference_truths import TRUTHS

import twinbayes as tb
from twinbayes._runtime import parallel

LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])


def probes(truth):
    """For each variable, points near the quantiles at LEVELS, and the true CDF there."""
    draws = truth.draw(np.random.default_rng(0), (4000,))
    points = {name: np.quantile(x, LEVELS, axis=0) for name, x in draws.items()}
    return {name: (x, truth.cdf(name, x)) for name, x in points.items()}


def cdf_errors(reference, probed):
    """The reference's CDF less the true one, at every probe."""
    gaps = (reference.marginals[name].cdf(x) - cdf for name, (x, cdf) in probed.items())
    return np.concatenate([np.ravel(gap) for gap in gaps])


def run(truth, probed, seed):
    start = time.process_time()
    reference = tb.reference(truth.model, seed=seed, progress=False)
    seconds, evidence = time.process_time() - start, reference.log_evidence
    draws = truth.draw(np.random.default_rng([seed, 1]))
    return {
        "reliable": reference.reliable and evidence.reliable,
        "error": evidence.value - truth.log_evidence,
        "se": evidence.se,
        "cdf_errors": cdf_errors(reference, probed),
        "stated": reference.cdf_error,
        "verdict": tb.check(truth.model, idata=draws, reference=reference, seed=seed).verdict,
        "seconds": seconds,
    }


def sweep(name, runs):
    truth = TRUTHS[name]()
    probed = probes(truth)
    return summary(name, [run(truth, probed, seed) for seed in range(runs)])


def summary(name, outcomes):
    """One row of the table."""
    found, runs = pd.DataFrame(outcomes), len(outcomes)
    errors = np.stack(found.cdf_errors)
    stated = np.sqrt(np.mean(found.stated**2))
    return {
        "Model": name.replace("_", " "),
        "Reliable": f"{found.reliable.sum()} of {runs}",
        "Evidence: se": f"{found.se.median():.1e}",
        "Within ±2 se": f"{np.mean(found.error.abs() <= 2 * found.se):.1%}",
        "CDF: stated error": f"{stated:.1e}",
        "True, at the worst point": f"{np.sqrt(np.mean(errors**2, axis=0)).max():.1e}",
        "Largest in any run": f"{np.abs(errors).max():.1e}",
        "Points within ±2 stated": f"{np.mean(np.abs(errors.T) <= 2 * found.stated.values):.1%}",
        "Right draws: fail": str(np.sum(found.verdict == "fail")),
        "Inconclusive": str(np.sum(found.verdict == "inconclusive")),
        "CPU s": f"{found.seconds.median():.1f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=list(TRUTHS))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    work = partial(sweep, runs=options.runs)
    rows = parallel.unordered(work, options.models or TRUTHS, jobs=options.jobs)
    for index, row in enumerate(rows):
        if not index:
            print("|", " | ".join(row), "|\n|" + " --- |" * len(row))
        print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
