"""``tb.log_evidence`` on the field's hard problems, beside MorphZ, harmonic and nautilus.

    python benchmarks/evidence_hard.py [--runs 20] [--problems ring] [--peers PYTHON] [--log FILE]

``--peers`` is the interpreter of an environment that has morphz, harmonic and nautilus-sampler.
Each run has 12,000 new draws, which twinbayes, MorphZ and harmonic share: NUTS's for the ring, and
independent ones for the rest. Results are appended to the log as they come, so the same command
resumes.
"""

import argparse
import json
import pickle
import subprocess
import time
from functools import partial
from pathlib import Path

import evidence_tables
import numpy as np
from evidence_sweep import ours, read
from scipy.special import logit
from threadpoolctl import threadpool_limits

import twinbayes as tb
from twinbayes._pymc import Density, compile_density
from twinbayes.testing._targets.hard import PROBLEMS, Problem

TARGET_SE = {
    "funnel": 2e-4,
    "banana": 5e-3,
    "cauchy": 1e-3,
    "ring": 6e-3,
    "shells": 2e-4,
    "egg_box": 6e-3,
}
PEERS = ("morphz", "harmonic", "nautilus")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--runs", type=int, default=20, help="at the default effort")
    parser.add_argument("--target-runs", type=int, default=20, help="with target_se")
    parser.add_argument("--peers", type=Path, help="the peers' Python")
    parser.add_argument("--peer-runs", type=int, default=1)
    parser.add_argument("--methods", nargs="+", choices=PEERS, default=PEERS, help="the peers")
    parser.add_argument("--time-limit", type=float, default=180, help="CPU seconds, for nautilus")
    parser.add_argument("--log", type=Path, default=Path("build/evidence_hard.jsonl"))
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    with threadpool_limits(1):
        sweep(options)
    print(evidence_tables.hard_problems(read(options.log)))


def sweep(options: argparse.Namespace) -> None:
    done = {(row["target"], row["method"], row["run"]) for row in read(options.log)}
    problems = {name: PROBLEMS[name]() for name in options.problems}
    counts = {"twinbayes": options.runs, "target_se": options.target_runs}
    counts |= dict.fromkeys(options.methods if options.peers else (), options.peer_runs)
    for run in range(max(counts.values())):
        for name, (model, truth, _) in problems.items():
            methods = [x for x, n in counts.items() if run < n and (name, x, run) not in done]
            if not methods:
                continue
            density, draws = compile_density(model), draws_of(name, problems[name], run)
            density.log_density(density.initial_point(0)[None])  # compiling is not timed
            estimate = partial(ours, model, draws, seed=10_000 + run)
            for method in methods:
                if method in PEERS:
                    row = peer(method, density, draws["x"], run, options)
                else:
                    row = estimate(target_se=TARGET_SE[name] if method == "target_se" else None)
                row |= {"target": name, "method": method, "run": run, "error": row["value"] - truth}
                with options.log.open("a") as log:
                    log.write(json.dumps(row) + "\n")


def draws_of(name: str, problem: Problem, seed: int) -> dict[str, np.ndarray]:
    if name != "ring":
        return problem.sample(seed)
    return {"x": tb.sampling.nutpie(problem.model, seed=seed, draws=3000)["posterior"]["x"].values}


def peer(method: str, density: Density, draws: np.ndarray, seed: int, options) -> dict:
    """One peer's estimate, from the density of the variables as they are declared."""
    lower, upper = density.constrain(np.outer([-50, 50], np.ones(density.size)))["x"]

    def log_density(x: np.ndarray) -> np.ndarray:
        share = (x - lower) / (upper - lower)
        with np.errstate(all="ignore"):
            log_slopes = np.log((upper - lower) * share * (1 - share)).sum(axis=1)
            values = density.log_density(logit(share)) - log_slopes
        return np.where(np.isnan(values), -np.inf, values)

    request = {"method": method, "draws": draws, "box": (lower, upper), "seed": seed}
    message, evaluations, start = (
        request | {"time_limit": options.time_limit},
        0,
        time.process_time(),
    )
    command = [options.peers, Path(__file__).with_name("evidence_guests.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as guest:
        while True:
            pickle.dump(message, guest.stdin)
            guest.stdin.flush()
            if isinstance(reply := pickle.load(guest.stdout), dict):
                seconds = reply["seconds"] + time.process_time() - start
                return reply | {"evaluations": evaluations, "seconds": seconds}
            message, evaluations = log_density(reply), evaluations + len(reply)


if __name__ == "__main__":
    main()
