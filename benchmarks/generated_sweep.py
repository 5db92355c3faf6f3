"""The error bars of ``tb.log_evidence`` and ``tb.reference`` on random models with known answers.

    python benchmarks/generated_sweep.py [--runs 1000] [--first 40000] [--reference] [--log FILE]

The models are those of tests/support/generated_models.py. Tune on seeds below 40,000, and publish
from the rest. Half of the runs are given 4 × 1,000 exact draws, and half none; with ``--reference``
each makes a reference instead. Results are appended to the log as they come, so the same command
resumes, and ``--runs 0`` prints the log's table. Only the public interface is used, so any release
can be measured.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from evidence_tables import markdown
from threadpoolctl import threadpool_limits

import twinbayes as tb

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from generated_models import FIRST_PUBLISHED, KINDS, generate, structure

LEVELS = [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]  # at which the CDFs are compared


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=FIRST_PUBLISHED, help="seed")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    parser.add_argument("--reference", action="store_true")
    parser.add_argument("--log", type=Path, default=Path("build/generated.jsonl"))
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    done = {(row["seed"], row["route"]) for row in read(options.log)}
    compiled = set()
    with threadpool_limits(1), options.log.open("a", buffering=1) as log:
        for seed in sorted(range(options.first, options.first + options.runs), key=structure):
            route = "reference" if options.reference else ("draws", "no draws")[seed % 2]
            if (seed, route) not in done and structure(seed)[0] in options.kinds:
                row = run(seed, route) | {"compiled": structure(seed) in compiled}
                compiled.add(structure(seed))
                log.write(json.dumps(row) + "\n")
    print(report(read(options.log)))


def run(seed, route):
    """One row of the log. A call that raises counts as not reliable."""
    known, (kind, size) = generate(seed), structure(seed)
    row = {"seed": seed, "kind": kind, "size": size, "route": route}
    draws = known.draws(seed) if route == "draws" else None
    start = time.process_time()
    try:
        if route == "reference":
            reference = tb.reference(known.model, seed=seed, progress=False)
            z = reference.log_evidence
        else:
            z = tb.log_evidence(known.model, draws, seed=seed)
    except Exception as error:
        return row | {"reliable": False, "warnings": [repr(error)]}
    row |= {
        "seconds": time.process_time() - start,
        "evaluations": z.diagnostics.get("evaluations"),
        "error": z.value - known.log_evidence,
        "se": z.se,
        "reliable": z.reliable,
        "warnings": z.warnings,
    }
    if route == "reference":
        row |= {"cdf_errors": cdf_errors(reference, known), "cdf_error": reference.cdf_error}
    return row


def cdf_errors(reference, known):
    """The true probability below the reference's quantiles, less the one that they claim."""
    gaps = [
        cdf(np.asarray(reference.marginals[name].ppf(level))) - level
        for name, cdf in known.cdfs.items()
        for level in LEVELS
    ]
    return np.concatenate([np.ravel(gap) for gap in gaps]).round(7).tolist()


def report(rows):
    if not rows:
        return "The log is empty."
    log = pd.DataFrame(rows)
    parts = [*log.groupby("kind", sort=False), *log.groupby("route"), ("all", log)]
    return markdown(pd.DataFrame({name: summary(part) for name, part in parts}).T)


def summary(runs):
    """Errors are of the reliable runs, and times of those that found their code compiled."""
    trusted = runs[runs["reliable"]]
    off = (trusted["error"] / trusted["se"]).abs()
    figures = {
        "runs": len(runs),
        "reliable": len(trusted),
        "within 2 se": f"{(off <= 2).mean():.1%}",
        "worst, in se": f"{off.max():.1f}",
        "median error": f"{trusted['error'].abs().median():.1e}",
        "CPU s": f"{runs['seconds'][runs['compiled']].median():.1f}",
        "evaluations": f"{runs['evaluations'].median():,.0f}",
    }
    if "cdf_errors" in trusted and len(trusted := trusted.dropna(subset="cdf_errors")):
        gaps = [np.abs(x.cdf_errors) / x.cdf_error for x in trusted.itertuples()]
        figures["CDFs within 2 stated"] = f"{np.mean([np.mean(x <= 2) for x in gaps]):.1%}"
        figures["worst, in stated"] = f"{max(x.max() for x in gaps):.1f}"
    return figures


def read(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


if __name__ == "__main__":
    main()
