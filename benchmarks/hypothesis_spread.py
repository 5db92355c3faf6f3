"""How much the log Bayes factor of no effect varies from run to run, on the reading times.

    python benchmarks/hypothesis_spread.py [SEEDS [FITS]]

tb.hypothesis runs with each seed. Each default fit gives ArviZ's Savage–Dickey ratio and, with a
fit of the null model, R's bridgesampling if that is installed. The times are CPU seconds a run.
"""

import sys
import time
import warnings
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
from evidence_peers import BRIDGE_METHODS, bridgesampling, has_bridgesampling

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.evidence import posterior_draws

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import large_models


def ours(model: pm.Model, seed: int) -> float:
    start, found = time.process_time(), tb.hypothesis(model, {"effect": 0}, seed=seed)
    seconds = time.process_time() - start
    print(
        f"seed {seed}: {found.with_error()}, reliable {found.reliable}, {seconds:.0f} s", flush=True
    )
    return found.value


def peers(model: pm.Model, seed: int, bridge) -> dict[str, float]:
    start, null = time.process_time(), pm.do(model, {"effect": 0.0})
    settings = {"chains": 4, "cores": 1, "progressbar": False, "quiet": True, "random_seed": seed}
    fit = pm.sample(model=model, **settings)
    prior = pm.sample_prior_predictive(4000, model=model, var_names=["effect"], random_seed=seed)
    fit["prior"] = prior["prior"]
    ratio = az.bayes_factor(fit, "effect")["effect"].sel(bf_type="BF01")
    found = {"Savage–Dickey": float(np.log(ratio))}
    if bridge:
        found |= dict.fromkeys(BRIDGE_METHODS, 0.0)
        for sign, each, draws in ((-1, model, fit), (1, null, pm.sample(model=null, **settings))):
            density = compile_density(each)
            rows = posterior_draws.read(density, draws).rows.reshape(4, -1, density.size)
            for method in BRIDGE_METHODS:
                found[method] += sign * bridge(density, rows, method, seed)["value"]
    print(f"fit {seed}: {found}, {time.process_time() - start:.0f} s", flush=True)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds, fits = [*map(int, sys.argv[1:]), 10, 10][:2]
    model, values = large_models.load("reading_times")[0], defaultdict(list)
    for seed in range(1, seeds + 1):
        values["tb.hypothesis"].append(ours(model, seed))
    with bridgesampling() if fits and has_bridgesampling() else nullcontext() as bridge:
        for seed in range(1, fits + 1):
            for name, value in peers(model, seed, bridge).items():
                values[name].append(value)
    for name, x in values.items():
        spread = f"sd {np.std(x, ddof=1):.4f}, from {min(x):.3f} to {max(x):.3f}"
        print(f"{name}: {len(x)} runs, mean {np.mean(x):.4f}, {spread}")
