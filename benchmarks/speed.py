"""The speed and memory targets of checks, refits, sweeps and experiments.

    python benchmarks/speed.py [refit] [check] [demo] [run] [sweep] [memory]

Run it on an idle machine. With no argument it measures them all, in about a quarter of an hour.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from cold_start import caches_in

DEMO = ["coin", "categorical", "ridge", "lasso", "number_game"]
COMMAND = str(Path(sys.executable).with_name("twinbayes"))

DIABETES = """
from twinbayes.experiments.datasets import diabetes
X, y = diabetes()
"""
OUR_SCRIPT = f"""
import twinbayes as tb
{DIABETES}
case = tb.cases.ridge(X, y, prior_sd=20, noise_sd=54, intercept=None)
assert tb.check(case, seed=1).verdict == "pass"
"""
PLAIN_SCRIPT = f"""
import pymc as pm
{DIABETES}
with pm.Model():
    pm.Normal("y", X.values @ pm.Normal("w", 0, 20, shape=10), 54, observed=y)
    pm.sample(chains=4, random_seed=1, progressbar=False)
    pm.sample_smc(random_seed=1, progressbar=False)
"""


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def timed_command(*arguments, cache=None):
    """Wall time in an empty folder. ``cache`` is the folder for compiled code."""
    environment = dict(os.environ)
    if cache:
        environment |= caches_in(cache)
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
        return seconds(subprocess.run, arguments, **options)


def refit():
    """A new case of a known shape, built and sampled, against pm.set_data and pm.sample."""
    import numpy as np
    import pymc as pm

    import twinbayes as tb
    from twinbayes._runtime.quiet import quiet
    from twinbayes.experiments._data.datasets import diabetes

    X, y = map(np.asarray, diabetes())
    with pm.Model() as coin:
        pm.Binomial("heads", 100, pm.Beta("theta", 2, 2), observed=pm.Data("data", 65))
    with pm.Model() as ridge:
        pm.Normal("y", X @ pm.Normal("w", 0, 20, shape=10), 54, observed=pm.Data("data", y))
    settings = {"prior_sd": 20, "noise_sd": 54, "intercept": None}
    problems = {
        "coin": (coin, 60, lambda heads: tb.cases.coin(heads, 100 - heads, prior=(2, 2))),
        "diabetes ridge": (ridge, y, partial(tb.cases.ridge, X, **settings)),
    }

    def theirs(model, data):
        pm.set_data({"data": data}, model=model)
        with quiet():
            pm.sample(chains=4, model=model, random_seed=1, progressbar=False)

    def ours(case_of, data, **options):
        tb.sampling.nutpie(case_of(data).model, seed=1, **options)

    def ratios(model, data, case_of):
        """Taken side by side, so that a change in the machine's pace cancels."""
        slow = seconds(theirs, model, data)
        return [
            slow / median(seconds(ours, case_of, data + i, **options) for i in range(5))
            for options in ({}, {"target_accept": 0.8})
        ]

    for name, (model, data, case_of) in problems.items():
        usual, alike = np.median([ratios(model, data + i, case_of) for i in range(8)][1:], axis=0)
        print(f"Refit, {name}: {usual:.0f}× faster (target 30×); {alike:.0f}× at PyMC's 0.8")


def check():
    """Whole scripts, imports included, the first run of each left out to warm the cache."""
    ours, plain = (
        median([timed_command(sys.executable, "-c", script) for _ in range(4)][1:])
        for script in (OUR_SCRIPT, PLAIN_SCRIPT)
    )
    print(f"tb.check: {ours:.1f} s against {plain:.1f} s, ratio {ours / plain:.2f} (target 1)")


def demo():
    with tempfile.TemporaryDirectory() as cache:
        took = timed_command(COMMAND, "run", *DEMO, cache=cache)
    print(f"make demo, cold: {took:.0f} s (target 300)")


def run():
    """The target is 600 s for the ten experiments of the syllabus, and 1,200 s for all."""
    with tempfile.TemporaryDirectory() as cache:
        print(f"twinbayes run, cold: {timed_command(COMMAND, 'run', cache=cache):.0f} s")


def sweep():
    took = timed_command(COMMAND, "calibrate", "coin", "--replications", "1000")
    print(f"1,000 replications of the coin: {took:.0f} s (target 180)")


def memory():
    """Peak resident memory of a one-process sweep, so that the worker's share counts."""
    peaks = []
    for replications in ("100", "1000"):
        with tempfile.TemporaryDirectory() as folder:
            command = [COMMAND, "calibrate", "coin", "--jobs", "1", "--replications", replications]
            silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, **silent).pid, 0)
            assert status == 0
            peaks.append(usage.ru_maxrss / 1024)
    print(f"Sweep memory: {peaks[0]:.0f} MB for 100 replications, {peaks[1]:.0f} MB for 1,000")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (refit, check, demo, run, sweep, memory)}
    for name in sys.argv[1:] or measures:
        measures[name]()
