"""The figures of a result: ArviZ's plots, with the exact answer drawn over them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from twinbayes.reports.blocks import Figure
from twinbayes.reports.predictive_plots import predictive_figure
from twinbayes.reports.style import EXACT, SAMPLED, as_png, figure, literal, styled
from twinbayes.runtime.quiet import quiet
from twinbayes.values import Array
from twinbayes.values.draws import arrays, as_dataset
from twinbayes.verdict.result import Result
from twinbayes.verdict.variables import Variable

_MOST_DENSITIES, _MOST_TRACES, _MOST_BARS, _BINS = 12, 3, 24, 40


class _Element(NamedTuple):
    name: str
    draws: Array
    curve: Array | None  # x and the exact density
    discrete: bool
    error: float  # the largest in the table, in standard errors


def result_figures(result: Result, tree: xr.DataTree, stem: str) -> list[Figure]:
    """``tree`` is the result's draws with their overlays."""
    elements = list(_elements(result, tree))
    # ArviZ's density and rank plots cannot take a constant chain.
    moving = [e for e in elements if np.all(np.ptp(e.draws, axis=1) > 0)]
    with quiet(), styled():
        drawn = {
            "posterior": _densities([e for e in moving if not e.discrete]),
            "states": _bars(result),
            "trace": _traces(elements, tree),
            "rank": _ranks(moving),
            "predictive": predictive_figure(tree, result.labels),
        }
        figures = []
        for name, found in drawn.items():
            if found is not None:
                canvas, caption = found
                figures.append(Figure(f"{stem}{name}.png", caption, as_png(canvas)))
                plt.close(canvas)
    return figures


def _elements(result: Result, tree: xr.DataTree) -> Iterator[_Element]:
    errors: dict[str, float] = {}
    for row in result.rows:
        errors[row.variable] = max(errors.get(row.variable, 0.0), np.nan_to_num(abs(row.z)))
    posterior, exact = arrays(tree), arrays(tree, "exact")
    for name in result.variables:
        variable = Variable(name, posterior[name], None, result.labels.get(name, ()))
        for j, label in enumerate(variable.names):
            draws = variable.columns[..., j]
            curve = exact[name][..., j] if name in exact else None
            discrete = curve is None and bool(np.all(draws % 1 == 0))
            if np.isfinite(draws).all():
                yield _Element(label, draws, curve, discrete, errors.get(label, 0.0))


def _worst(elements: Sequence[_Element], most: int) -> tuple[list[_Element], str]:
    """Up to ``most`` of the elements in their own order, and a sentence on the choice."""
    chosen = sorted(np.argsort([-e.error for e in elements], kind="stable")[:most])
    note = f" Shown: the {most} of {len(elements)} with the largest errors."
    return [elements[i] for i in chosen], note * (len(elements) > most)


def _panels(
    plot: Any, elements: Sequence[_Element], columns: int, height: float, **options: Any
) -> tuple[Any, list[Any]]:
    """Run an ArviZ plot under neutral names, and then title the panels with the real ones."""
    draws = as_dataset({f"v{i}": element.draws for i, element in enumerate(elements)})
    tree = xr.DataTree.from_dict({"posterior": draws, **options.pop("groups", {})})
    columns = min(columns, len(elements))
    size = (9.0 if columns > 1 else 6.5, height * np.ceil(len(elements) / columns))
    plots = plot(
        tree, backend="matplotlib", col_wrap=columns, figure_kwargs={"figsize": size}, **options
    )
    axes = [plots.get_target(name, {}) for name in draws]
    for axis, element in zip(axes, elements, strict=True):
        axis.set_title(literal(element.name), fontsize=10)
        axis.tick_params(labelsize=8)
    return axes[0].figure, axes


def _densities(elements: Sequence[_Element]) -> tuple[Any, str] | None:
    if not elements:
        return None
    shown, note = _worst(elements, _MOST_DENSITIES)
    histograms, masses = zip(*map(_histogram, shown), strict=True)
    hidden = ("dist", "credible_interval", "point_estimate", "point_estimate_text")
    canvas, axes = _panels(
        az.plot_dist,
        shown,
        columns=3 if len(shown) in (3, 5, 6, 9) else 4,
        height=1.9 if len(shown) > 4 else 2.8,
        kind="hist",
        stats={"dist": xr.Dataset({f"v{i}": h for i, h in enumerate(histograms)})},
        visuals={"face": {"color": SAMPLED, "alpha": 0.45}} | dict.fromkeys(hidden, False),
    )
    for axis, element, mass in zip(axes, shown, masses, strict=True):
        axis.locator_params(axis="x", nbins=4)
        axis.set_xlabel(mass, fontsize=8)
        if element.curve is not None:
            axis.plot(*element.curve, color=EXACT)
    if shown[0].curve is None:
        return canvas, f"The posterior draws.{note}"
    handles = [Patch(color=SAMPLED, alpha=0.45), Line2D([], [], color=EXACT)]
    canvas.legend(handles, ["draws", "exact"], loc="outside upper right", ncols=2)
    return canvas, f"The exact posterior density over a histogram of the draws.{note}"


def _histogram(element: _Element) -> tuple[xr.DataArray, str]:
    """On the exact density's scale, without any point mass; and a note on such a mass."""
    draws, note = element.draws.ravel(), ""
    values, counts = np.unique(draws, return_counts=True)
    if counts.max() > 0.05 * draws.size:
        note = f"and {counts.max() / draws.size:.1%} of the draws at {values[counts.argmax()]:.4g}"
        draws = draws[draws != values[counts.argmax()]]
    ends = list(np.quantile(draws, [0.01, 0.99]))
    if element.curve is not None:
        x = element.curve[0]
        ends += [x[0] - (x[1] - x[0]) / 2, x[-1] + (x[1] - x[0]) / 2]
    edges = np.linspace(min(ends), max(ends), _BINS + 1)
    heights = np.histogram(draws, edges)[0] / element.draws.size / np.diff(edges)
    histogram = xr.DataArray(
        np.nan_to_num([heights, edges[:-1], edges[1:]], posinf=0),
        {"plot_axis": ["histogram", "left_edges", "right_edges"]},
        ["plot_axis", "hist_dim"],
        attrs={"kind": "hist"},
    )
    return histogram, note


def _bars(result: Result) -> tuple[Any, str] | None:
    rows = [row for row in result.rows if row.statistic == "probability"][:_MOST_BARS]
    if not rows:
        return None
    canvas, axis = figure(height=1.2 + 0.24 * len(rows))
    places = np.arange(len(rows))
    axis.barh(places, [row.sampled for row in rows], color=SAMPLED, alpha=0.45, label="draws")
    axis.plot([row.exact for row in rows], places, "|", color=EXACT, ms=13, mew=2, label="exact")
    axis.set_yticks(places, [literal(row.variable) for row in rows])
    axis.set(xlabel="posterior probability", ylim=(len(rows) - 0.4, -0.6))
    canvas.legend(loc="outside upper right", ncols=2)
    return canvas, "Exact probabilities of the likeliest states over their shares of the draws."


def _traces(elements: Sequence[_Element], tree: xr.DataTree) -> tuple[Any, str] | None:
    if not elements:
        return None
    shown, note = _worst(elements, _MOST_TRACES)
    stats, groups = arrays(tree, "sample_stats"), {}
    if "diverging" in stats:
        groups["sample_stats"] = as_dataset({"diverging": stats["diverging"]})
    visuals = {"trace": {"width": 0.5, "alpha": 0.6}, "xlabel": {"size": 9}}
    canvas, _ = _panels(az.plot_trace, shown, 3, 2.0, visuals=visuals, groups=groups)
    return canvas, f"Traces, one colour a chain.{note}"


def _ranks(elements: Sequence[_Element]) -> tuple[Any, str] | None:
    if not elements or len(elements[0].draws) < 2:
        return None
    shown, note = _worst(elements, _MOST_TRACES)
    jitter = np.random.default_rng(0).random(shown[0].draws.shape)  # breaks discrete draws' ties
    shown = [e._replace(draws=e.draws + jitter * e.discrete) for e in shown]
    canvas, _ = _panels(az.plot_rank, shown, 3, 2.2)
    caption = "Each chain's ranks among all draws, as a departure from uniform. Flat is good."
    return canvas, caption + note
