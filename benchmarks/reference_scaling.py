"""How the cost of tb.reference grows with the groups and the rows, on simulated data.

    python benchmarks/reference_scaling.py [KIND:SIZE ...]

The kinds are those of tests/support/simulated_models.py, whose evidences come from quadrature. The
times are CPU seconds, compiling included, and the memory is the process's peak so far.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

import twinbayes as tb

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import simulated_models

USUAL = [
    *(f"{kind}:{10**n}" for kind in ("logistic_groups", "latent_classes") for n in (3, 4, 5)),
    *("correlated_effects:1000", "three_effects:1000"),
    *(f"tall_logistic:{10**n}" for n in (4, 5)),
]

if __name__ == "__main__":
    print("| Model | Size | CPU s | Peak GB | `cdf_error` | Evidence's error | Its se | Reliable |")
    print("|" + " --- |" * 8)
    for name in sys.argv[1:] or USUAL:
        kind, size = name.split(":")
        model, evidence = getattr(simulated_models, kind)(int(size), np.random.default_rng(1))
        start = time.process_time()
        reference = tb.reference(model, seed=1, progress=False)
        seconds, z = time.process_time() - start, reference.log_evidence
        print(
            f"| {kind.replace('_', ' ')} | {int(size):,} | {seconds:.0f} "
            f"| {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} "
            f"| {reference.cdf_error:.4f} | {z.value - evidence():.2g} | {z.se:.2g} "
            f"| {z.reliable} |",
            flush=True,
        )
