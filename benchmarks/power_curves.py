"""How often tb.compare finds an error in one of 10 parameters, from 4 × 1,000 draws.

python benchmarks/power_curves.py [--runs 100] [--jobs N] [--figure power.png]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal

import twinbayes as tb
from twinbayes._records.style import as_png
from twinbayes._runtime import parallel
from twinbayes.reports import figure

PARAMETERS = 10
SIZES = (0.0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2)
LAGS = (0.0, 0.5)
KINDS = {
    "shift": "shift of one mean, in sd",
    "scale": "relative error of one sd",
    "correlation": "correlation of one pair",
}


def draws_with(kind, size, lag, rng):
    """Standard normal AR(1) chains, with the error planted in the first parameter."""
    noise = rng.standard_normal((4, 1100, PARAMETERS))
    x = signal.lfilter([np.sqrt(1 - lag**2)], [1, -lag], noise, axis=1)[:, 100:]
    x[..., 0] = {
        "shift": x[..., 0] + size,
        "scale": x[..., 0] * (1 + size),
        "correlation": size * x[..., 1] + np.sqrt(1 - size**2) * x[..., 0],
    }[kind]
    return {"mu": x}


def rate_of_fail(setting, runs):
    kind, size, lag = setting
    identity, zeros = np.eye(PARAMETERS), np.zeros(PARAMETERS)
    no_data = np.empty((0, PARAMETERS))
    exact = tb.cases.normal_mean(no_data, cov=identity, prior_mean=zeros, prior_cov=identity).exact
    rng = np.random.default_rng([list(KINDS).index(kind), SIZES.index(size), LAGS.index(lag)])
    results = (
        tb.compare(exact, draws_with(kind, size, lag, rng), seed=int(rng.integers(2**32)))
        for _ in range(runs)
    )
    return setting, np.mean([result.verdict == "fail" for result in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--figure", type=Path, default=Path("power.png"))
    options = parser.parse_args()
    settings = [(kind, size, lag) for kind in KINDS for lag in LAGS for size in SIZES]
    work = partial(rate_of_fail, runs=options.runs)
    rates = dict(parallel.unordered(work, settings, jobs=options.jobs))

    canvas, axes = figure(columns=3, sharey=True)
    print(f"| Error | Lag-1 correlation | {' | '.join(map(str, SIZES))} |")
    for axis, (kind, label) in zip(axes, KINDS.items(), strict=True):
        for lag in LAGS:
            curve = np.array([rates[kind, size, lag] for size in SIZES])
            se = np.sqrt(curve * (1 - curve) / options.runs)
            name = f"lag-1 correlation {lag}" if lag else "independent draws"
            axis.errorbar(SIZES, curve, se, marker=".", label=name)
            print(f"| {kind} | {lag} | {' | '.join(f'{rate:.1%}' for rate in curve)} |")
        axis.set_xlabel(label)
    axes[0].set_ylabel("share of runs that get fail")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    options.figure.write_bytes(as_png(canvas))


if __name__ == "__main__":
    main()
