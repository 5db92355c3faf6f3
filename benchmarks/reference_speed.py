"""The cost of checking an existing fit, against that of the default pm.sample that made it.

    python benchmarks/reference_speed.py [MODEL ...]

Each runs in a new process with empty caches of compiled code. The times are CPU seconds, of child
processes too, and leave out only the import of PyMC and the building of the model.
"""

import json
import os
import resource
import sys
import tempfile
from pathlib import Path

from cold_start import cold

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

MODELS = ("eight_schools", "earnings", "garch", "logistic_mixed", "rats", "intercepts")


def build(name):
    import numpy as np
    import posteriordb
    import pymc as pm

    if name in posteriordb.MODELS:
        return posteriordb.load(name).model
    rng = np.random.default_rng(1)
    groups = {"logistic_mixed": 30, "intercepts": 170}[name]
    group, x = rng.integers(groups, size=1000), rng.normal(size=1000)
    signal = 0.5 * x + rng.normal(0, 0.7, groups)[group]
    with pm.Model() as model:
        effects = pm.HalfNormal("tau") * pm.Normal("z", shape=groups)
        line = pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * x + effects[group]
        if name == "logistic_mixed":
            pm.Bernoulli("y", logit_p=line, observed=rng.logistic(signal) > 0)
        else:
            pm.Normal("y", line, pm.HalfNormal("sigma", 2), observed=rng.normal(signal))
    return model


def measure(step, name, path):
    """In the new process."""
    import pymc as pm

    model, verdict = build(name), None
    start = sum(os.times()[:4])
    if step == "sample":
        idata = pm.sample(model=model, chains=4, random_seed=1, progressbar=False)
    else:
        import twinbayes as tb

        verdict = tb.check(model, idata=path, seed=1).verdict
    seconds = sum(os.times()[:4]) - start
    if step == "sample":
        idata.to_netcdf(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    size = sum(x.size for x in model.initial_point().values())
    print(json.dumps({"seconds": seconds, "gigabytes": peak, "verdict": verdict, "size": size}))


def main(names):
    print("| Model | Parameters | `pm.sample`, s | `tb.check`, s | Ratio | Peak GB | Verdict |")
    print("|" + " --- |" * 7)
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/fit.nc"
            sample, check = (cold(__file__, step, name, path) for step in ("sample", "check"))
        print(
            f"| {name.replace('_', ' ')} | {check['size']} | {sample['seconds']:.1f} "
            f"| {check['seconds']:.1f} | {check['seconds'] / sample['seconds']:.1f} "
            f"| {check['gigabytes']:.2f} | {check['verdict']} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main(sys.argv[1:] or MODELS)
