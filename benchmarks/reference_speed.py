"""The cost of checking an existing fit, against that of the default pm.sample that made it.

    python benchmarks/reference_speed.py [--evidence] [MODEL ...]

Each step runs in a new process with empty caches of compiled code. The times are CPU seconds, of
child processes too, and leave out only the import of PyMC and the building of the model. With
--evidence, the same draws then go to tb.log_evidence, whose code is by then compiled, and to R's
bridgesampling if that is installed. A MODEL is one of tests/support/large_models.py, or a kind of
tests/support/simulated_models.py with its size, as in logistic_groups:1000.
"""

import json
import os
import resource
import sys
import tempfile
from pathlib import Path

from cold_start import cold

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))


def build(name):
    import large_models
    import numpy as np
    import simulated_models

    kind, _, size = name.partition(":")
    if size:
        return getattr(simulated_models, kind)(int(size), np.random.default_rng(1))[0], {}
    return large_models.load(name)


def seconds():
    return sum(os.times()[:4])


def sample(name, path):
    import pymc as pm

    model, start = build(name)[0], seconds()
    idata = pm.sample(model=model, chains=4, random_seed=1, progressbar=False)
    found = {"seconds": seconds() - start}
    idata.to_netcdf(path)
    return found


def check(name, path, *options):
    (model, declared), start = build(name), seconds()
    import twinbayes as tb

    result = tb.check(model, idata=path, seed=1, **declared)
    found = {
        "seconds": seconds() - start,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "size": sum(x.size for x in model.initial_point().values()),
        "cdf_error": f"{result.reference.cdf_error:.4f}"
        + ", in doubt" * (not result.reference.reliable),
        "verdict": result.verdict,
        "evidences": [],
    }
    if options:
        start = seconds()
        z = tb.log_evidence(model, path, seed=1, **declared)
        ours = z.with_error() + ", flagged" * (not z.reliable)
        found["evidences"] = [ours, f"{seconds() - start:.0f}", bridged(model, path)]
    return found


def bridged(model, path):
    """bridgesampling's estimate, by its default method."""
    import evidence_peers

    from twinbayes._pymc import compile_density
    from twinbayes.evidence import posterior_draws

    density = compile_density(model)
    draws = posterior_draws.read(density, path)
    # It fits a normal to half of the draws, whose covariance must have full rank.
    if not evidence_peers.has_bridgesampling() or 2 * density.size >= len(draws.rows):
        return "–"
    with evidence_peers.bridgesampling() as estimate:
        found = estimate(density, draws.rows.reshape(draws.chains, -1, density.size), "normal", 1)
    return f"{found['value']:.3f}"


def main(arguments):
    import large_models

    options = [x for x in arguments if x == "--evidence"]
    columns = ["Model", "Parameters", "`pm.sample`, s", "`tb.check`, s", "Ratio", "Peak GB"]
    columns += [
        "`cdf_error`",
        "Verdict",
        *["`tb.log_evidence`", "s", "bridgesampling"] * len(options),
    ]
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    for name in [x for x in arguments if x not in options] or large_models.MODELS:
        with tempfile.TemporaryDirectory() as folder:
            fit = cold(__file__, "sample", name, path := f"{folder}/fit.nc")["seconds"]
            found = cold(__file__, "check", name, path, *options)
        cells = [
            name.replace("_", " "),
            f"{found['size']:,}",
            f"{fit:.0f}",
            f"{found['seconds']:.0f}",
        ]
        cells += [f"{found['seconds'] / fit:.1f}", f"{found['gigabytes']:.1f}", found["cdf_error"]]
        print("|", " | ".join([*cells, found["verdict"], *found["evidences"]]), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        step, *given = sys.argv[2:]
        print(json.dumps({"sample": sample, "check": check}[step](*given)))
    else:
        main(sys.argv[1:])
