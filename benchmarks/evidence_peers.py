"""Other estimators of the evidence. Each returns its value, its evaluations and its CPU seconds."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pymc as pm

from twinbayes._pymc import Density
from twinbayes._runtime.pymc_internals import IMH
from twinbayes._runtime.quiet import quiet

BRIDGE_METHODS = ("normal", "warp3")


def has_bridgesampling() -> bool:
    command = ["Rscript", "-e", "library(bridgesampling)"]
    found = shutil.which("Rscript")
    return bool(found) and subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def bridgesampling() -> Iterator[Callable[..., dict]]:
    """R's package, on the unconstrained draws (chain, draw, coordinate), as it treats Stan's."""
    with tempfile.TemporaryDirectory() as folder:
        pipes = [Path(folder) / name for name in ("requests", "replies")]
        for pipe in pipes:
            os.mkfifo(pipe)
        script = Path(__file__).with_name("bridgesampling.R")
        with (
            subprocess.Popen(["Rscript", script, *pipes]),
            pipes[0].open("wb") as requests,
            pipes[1].open("rb") as replies,
        ):

            def send(values) -> None:
                requests.write(np.asarray(values, float).tobytes())
                requests.flush()

            def receive(count: int) -> np.ndarray:
                return np.frombuffer(replies.read(8 * count)).copy()

            def estimate(density: Density, draws: np.ndarray, method: str, seed: int) -> dict:
                send([*draws.shape, BRIDGE_METHODS.index(method) + 1, seed])
                send(draws)
                evaluations = 0
                while receive(1)[0] == 0:
                    send(density.log_density(receive(density.size)[None]))
                    evaluations += 1
                value, seconds = receive(2)  # R's own time, without the density's
                return {"value": value, "evaluations": evaluations, "seconds": seconds}

            yield estimate


def smc(model: pm.Model, seed: int) -> dict:
    """``pm.sample_smc`` with its default kernel: the mean of 2 runs of 2,000 particles."""
    record = {"evaluations": 0, "seconds": 0.0}

    class Metered(IMH):
        def step(self):
            likelihood, start = self.likelihood_logp_func, time.process_time()

            def counted(point):
                record["evaluations"] += 1
                return likelihood(point)

            self.likelihood_logp_func = counted
            statistics = super().step()
            self.likelihood_logp_func = likelihood
            record["seconds"] += time.process_time() - start
            return statistics

    with quiet():
        idata = pm.sample_smc(
            2000, Metered, chains=2, cores=1, model=model, random_seed=seed, progressbar=False,
            compute_convergence_checks=False,
        )  # fmt: skip
    stages = idata["sample_stats"]["log_marginal_likelihood"].values.reshape(2, -1)
    runs = [np.hstack(list(run)).astype(float) for run in stages]
    return {"value": np.mean([run[~np.isnan(run)][-1] for run in runs]), **record}


def nested(density: Density, seed: int, time_limit: float) -> dict:
    """dynesty's static sampler with its defaults. The value is NaN if it runs out of time.

    It needs a prior with an inverse CDF, so it starts from independent Cauchy distributions with
    the quartiles of the unconstrained prior, and the rest of the density counts as likelihood.
    """
    import dynesty

    free = density.model.free_RVs
    prior = pm.draw(free, 200, random_seed=seed, mode="FAST_COMPILE")
    rows = density.unconstrain({rv.name: x for rv, x in zip(free, prior, strict=True)})
    low, centre, high = np.quantile(rows, [0.25, 0.5, 0.75], axis=0)
    scale = (high - low) / 2

    def from_cube(u):
        return centre + scale * np.tan(np.pi * (u - 0.5))

    def log_likelihood(x):
        log_start = -np.log(np.pi * scale * (1 + ((x - centre) / scale) ** 2)).sum()
        value = density.log_density(x[None])[0] - log_start
        return value if np.isfinite(value) else -np.inf

    start, rng = time.process_time(), np.random.default_rng(seed)
    with quiet():
        sampler = dynesty.NestedSampler(log_likelihood, from_cube, density.size, rstate=rng)
        finished = all(
            time.process_time() - start < time_limit for _ in sampler.sample(dlogz=0.509)
        )
        sampler.add_final_live(print_progress=False)
    value = sampler.results.logz[-1] if finished else np.nan
    return {"value": value, "evaluations": sampler.ncall, "seconds": time.process_time() - start}
