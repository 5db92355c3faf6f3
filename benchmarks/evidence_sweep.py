"""The accuracy of ``tb.log_evidence`` and of its error bar on the zoo, beside its peers.

    python benchmarks/evidence_sweep.py [--runs 200] [--targets coin funnel] [--log FILE]

Each run has new draws, which twinbayes and bridgesampling share. Results are appended to the log as
they come, so the same command resumes; with ``--report`` it only prints the tables of the log.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import evidence_peers as peers
import evidence_tables
import numpy as np
from threadpoolctl import threadpool_limits

import twinbayes as tb
from twinbayes._pymc import compile_density
from twinbayes.testing._targets import ZOO, Specimen

WARP3_EVALUATIONS = 8000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--targets", nargs="+", choices=ZOO, default=list(ZOO), metavar="NAME")
    parser.add_argument("--runs", type=int, default=200, help="of twinbayes, a target")
    parser.add_argument("--quick-runs", type=int, default=20, help="with target_se=0.01")
    parser.add_argument("--frugal-runs", type=int, default=20, help="with 8,000 evaluations")
    parser.add_argument("--bridge-runs", type=int, default=10, help="of bridgesampling")
    parser.add_argument("--slow-runs", type=int, default=2, help="of SMC and of dynesty")
    parser.add_argument("--time-limit", type=float, default=10, help="seconds, for dynesty")
    parser.add_argument("--log", type=Path, default=Path("build/evidence.jsonl"))
    parser.add_argument("--report", action="store_true", help="run nothing")
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    if not options.report:
        with threadpool_limits(1), ExitStack() as stack:
            sweep(options, stack)
    print(evidence_tables.report(read(options.log)))


def sweep(options: argparse.Namespace, stack: ExitStack) -> None:
    done = {(row["target"], row["method"], row["run"]) for row in read(options.log)}
    log = stack.enter_context(options.log.open("a", buffering=1))
    bridge = None
    if options.bridge_runs and peers.has_bridgesampling():
        bridge = stack.enter_context(peers.bridgesampling())
    elif options.bridge_runs:
        print("Skipping bridgesampling: install R and the package (r-cran-bridgesampling).")
    if options.slow_runs and not find_spec("dynesty"):
        print("Skipping dynesty: install the benchmarks extra.")

    for run in range(max(options.runs, options.bridge_runs, options.slow_runs)):
        for name in options.targets:
            specimen, facts = prepared(name)
            for method, job in jobs(specimen, run, bridge, options) if specimen else ():
                if (name, method, run) not in done:
                    row = {"target": name, "method": method, "run": run, **facts, **job()}
                    row["error"] = row.pop("value") - specimen.log_evidence
                    log.write(json.dumps(row) + "\n")


@cache
def prepared(name: str) -> tuple[Specimen | None, dict]:
    """The specimen, compiled, and what the tables need to know of it."""
    try:
        specimen = ZOO[name]()
    except FileNotFoundError as error:
        print(f"Skipping {name}: there is no {error.filename}.")
        return None, {}
    start = time.process_time()
    density = compile_density(specimen.model)
    density.log_density(density.initial_point(0)[None])
    facts = {"size": density.size, "gaussian": specimen.gaussian, "truth_se": specimen.truth_se}
    return specimen, facts | {"compile_seconds": time.process_time() - start}


def jobs(specimen: Specimen, run: int, bridge, options) -> Iterator[tuple[str, Callable[[], dict]]]:
    """Each method that takes part in this run on this specimen."""
    model, seed = specimen.model, 10_000 + run
    draws = cache(partial(specimen.sample, run))
    if run < options.runs:
        yield "twinbayes", lambda: ours(model, draws(), seed=seed)
    if run < min(options.runs, options.quick_runs):
        yield "quick", lambda: ours(model, draws(), seed=seed + 10_000, target_se=0.01)
    if model.discrete_value_vars:
        return
    density = compile_density(model)

    def flat() -> np.ndarray:
        posterior = draws()["posterior"]
        pooled = {rv.name: np.concatenate(posterior[rv.name].values) for rv in model.free_RVs}
        return density.unconstrain(pooled).reshape(4, -1, density.size)

    if run < min(options.runs, options.frugal_runs):
        yield "frugal", lambda: ours(model, draws(), seed=seed, max_evaluations=WARP3_EVALUATIONS)
    if run < options.bridge_runs:
        for method in peers.BRIDGE_METHODS if bridge else ():
            yield method, lambda method=method: bridge(density, flat(), method, seed)
    if run < options.slow_runs:
        yield "smc", lambda: peers.smc(model, seed)
        if find_spec("dynesty"):
            yield "dynesty", lambda: peers.nested(density, seed, options.time_limit)


def ours(model, idata, **settings) -> dict:
    start = time.process_time()
    z = tb.log_evidence(model, idata, **settings)
    seconds = time.process_time() - start
    return {
        "value": z.value,
        "se": z.se,
        "reliable": z.reliable,
        "seconds": seconds,
        **z.diagnostics,
    }


def read(log: Path) -> list[dict]:
    return [json.loads(line) for line in log.read_text().splitlines()]


if __name__ == "__main__":
    main()
