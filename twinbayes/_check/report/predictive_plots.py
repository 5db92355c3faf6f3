"""The observed data against data simulated from the posterior."""

from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from twinbayes._records.style import SAMPLED, figure, literal
from twinbayes._verdict.variables import Labels
from twinbayes.values import Array
from twinbayes.values.draws import arrays

_FEW_VALUES = 30


def predictive_figure(tree: xr.DataTree, labels: Labels) -> tuple[Any, str] | None:
    """A check of the first observed variable, in the form that suits its size.

    Its ``labels`` name its columns if it is a table, or else its elements, or, if one, the whole.
    """
    predicted, observed = arrays(tree, "posterior_predictive"), arrays(tree, "observed_data")
    name = next((name for name in predicted if name in observed), None)
    if name is None:
        return None
    data = observed[name]
    replicas = predicted[name].reshape(-1, *data.shape)
    names = [literal(label) for label in labels.get(name, ())]
    title = names[0] if len(names) == 1 else literal(name)
    if data.ndim > 1 and len(data) > 1:
        title, names = names[0] if names else f"{title}, first column", []
        data, replicas = data[..., 0], replicas[..., 0]
    data, replicas = data.ravel(), replicas.reshape(len(replicas), -1)
    if not np.isfinite(replicas).all():
        return None
    few = data.size <= _FEW_VALUES or not np.ptp(data) or not np.ptp(replicas, axis=1).all()
    draw = _one_value if data.size == 1 else _intervals if few else _distributions
    axis, caption = draw(data, replicas, title)
    if draw is _intervals and len(names) == data.size:
        axis.set_xticks(range(data.size), names, rotation=45, ha="right")
        axis.set_xlabel("")
    return axis.figure, f"Posterior predictive check: {caption}"


def _one_value(data: Array, replicas: Array, name: str) -> tuple[Any, str]:
    _, axis = figure(height=2.6)
    bins: Any = 30
    if replicas.dtype.kind != "f":
        step = 1 + np.ptp(replicas) // 120
        bins = np.arange(replicas.min(), replicas.max() + step + 1, step) - 0.5
    axis.hist(replicas[:, 0], bins, density=True, color=SAMPLED, alpha=0.45, label="simulated")
    axis.axvline(data[0], color="black", label="observed")
    axis.set(xlabel=name, yticks=[])
    axis.legend()
    return axis, "the observed value among simulated ones."


def _intervals(data: Array, replicas: Array, name: str) -> tuple[Any, str]:
    canvas, axis = figure(height=2.8)
    places = np.arange(data.size)
    for share, width in ((0.9, 2), (0.5, 6)):
        ends = np.quantile(replicas, [0.5 - share / 2, 0.5 + share / 2], axis=0)
        axis.vlines(places, *ends, color=SAMPLED, alpha=0.45, lw=width, label=f"{share:.0%}")
    axis.plot(places, data, "o", color="black", ms=4, label="observed")
    axis.set(xlabel="position in the data", ylabel=name)
    axis.locator_params(axis="x", integer=True)
    canvas.legend(loc="outside upper right", ncols=3)
    return axis, "each observed value against intervals of the simulated ones."


def _distributions(data: Array, replicas: Array, name: str) -> tuple[Any, str]:
    groups = {
        "posterior_predictive": xr.Dataset({"y": (["chain", "draw", "row"], replicas[None])}),
        "observed_data": xr.Dataset({"y": (["row"], data)}),
    }
    continuous = replicas.dtype.kind == "f"
    plots = az.plot_ppc_dist(
        xr.DataTree.from_dict(groups),
        kind="kde" if continuous else "ecdf",
        num_samples=min(30, len(replicas)),
        backend="matplotlib",
        visuals={"title": False, "remove_axis": continuous},
        figure_kwargs={"figsize": (6.5, 2.6)},
    )
    axis = plots.get_target("y", {})
    axis.set_xlabel(name)
    kind = "density" if continuous else "cumulative distribution"
    return axis, f"the {kind} of the data (black) among those of simulated data sets (blue)."
