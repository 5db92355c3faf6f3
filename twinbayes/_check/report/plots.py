"""The figures of a result: the reference over the draws, and the chains themselves."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from twinbayes._check.report.elements import ElementDraws, elements_of, pictured
from twinbayes._check.report.findings import truth
from twinbayes._check.report.order import Order, order_of
from twinbayes._check.report.predictive_plots import predictive_figure
from twinbayes._check.report.ranks import rank_curves
from twinbayes._records.blocks import Figure
from twinbayes._records.style import EXACT, MUTED, SAMPLED, as_png, figure, literal, styled
from twinbayes._runtime.quiet import quiet
from twinbayes.values import Array
from twinbayes.values.draws import arrays, as_dataset

if TYPE_CHECKING:
    from twinbayes._check.result import Result

_MOST_TRACES, _MOST_BARS, _BINS = 3, 24, 40

type _Drawn = tuple[Any, str] | None  # a canvas and its caption


def result_figures(
    result: "Result", tree: xr.DataTree, stem: str
) -> tuple[list[Figure], list[Figure]]:
    """The pictures of the posterior, and the other plots. ``tree`` holds the overlays too."""
    order = order_of(result)
    leading, others = pictured(result, order)

    def worst(wanted: Callable[[ElementDraws], bool]) -> tuple[list[ElementDraws], str]:
        found = list(islice(filter(wanted, elements_of(result, order.worst)), _MOST_TRACES + 1))
        note = f" These are the {_MOST_TRACES} furthest off." * (len(found) > _MOST_TRACES)
        return found[:_MOST_TRACES], note

    with quiet(), styled():
        pictures = {
            "posterior": _densities(
                leading + others,
                _on_choice(len(leading), len(others), order),
                arrays(tree, "exact"),
                truth(result),
            ),
            "states": _bars(result, order),
        }
        plots = {
            "trace": _traces(*worst(lambda _: True), tree),
            "rank": _ranks(*worst(lambda element: element.moving), result.level),
            "predictive": predictive_figure(tree, result.labels),
        }
        return _saved(pictures, stem), _saved(plots, stem)


def _saved(drawn: dict[str, _Drawn], stem: str) -> list[Figure]:
    figures = []
    for name, found in drawn.items():
        if found is not None:
            canvas, caption = found
            figures.append(Figure(f"{stem}{name}.png", caption, as_png(canvas)))
            plt.close(canvas)
    return figures


def _on_choice(leading: int, others: int, order: Order) -> str:
    """A sentence on which elements the opening picture shows."""
    if not others:
        return ""
    which = "the" if others == len(order.rest) else f"{others} of the {len(order.rest):,}"
    if not leading:
        return f" These are {which} parameters, worst first."
    main = "main parameter" if leading == 1 else f"{leading} main parameters"
    return f" After the {main} come {which} others, worst first."


def _panels(
    plot: Any, elements: Sequence[ElementDraws], columns: int, height: float, **options: Any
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


def _densities(
    shown: Sequence[ElementDraws], note: str, exact: dict[str, Array], name: str
) -> _Drawn:
    if not shown:
        return None
    curves = [exact[e.variable][..., e.column] if e.variable in exact else None for e in shown]
    histograms, masses = zip(*map(_histogram, shown, curves), strict=True)
    hidden = ("dist", "credible_interval", "point_estimate", "point_estimate_text")
    canvas, axes = _panels(
        az.plot_dist,
        shown,
        columns=3 if len(shown) in (3, 5, 6, 9) else 4,
        height=1.6 if len(shown) > 4 else 2.8,
        kind="hist",
        stats={"dist": xr.Dataset({f"v{i}": h for i, h in enumerate(histograms)})},
        visuals={"face": {"color": SAMPLED, "alpha": 0.45}} | dict.fromkeys(hidden, False),
    )
    for axis, curve, mass in zip(axes, curves, masses, strict=True):
        axis.locator_params(axis="x", nbins=4)
        axis.set_xlabel(mass, fontsize=8)
        if curve is not None:
            axis.plot(*curve, color=EXACT)
    if all(curve is None for curve in curves):
        return canvas, f"The posterior draws.{note}"
    handles = [Patch(color=SAMPLED, alpha=0.45), Line2D([], [], color=EXACT)]
    canvas.legend(handles, ["draws", name], loc="outside upper right", ncols=2)
    return canvas, f"The {name} posterior density over a histogram of the draws.{note}"


def _histogram(element: ElementDraws, curve: Array | None) -> tuple[xr.DataArray, str]:
    """On the exact density's scale, without any point mass; and a note on such a mass."""
    draws, note = element.draws.ravel(), ""
    values, counts = np.unique(draws, return_counts=True)
    if counts.max() > 0.05 * draws.size:
        note = f"and {counts.max() / draws.size:.1%} of the draws at {values[counts.argmax()]:.4g}"
        draws = draws[draws != values[counts.argmax()]]
    ends = list(np.quantile(draws, [0.01, 0.99]))
    if curve is not None:
        x = curve[0]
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


def _bars(result: "Result", order: Order) -> _Drawn:
    every = (row for name in order.leading + order.rest for row in order.rows[name])
    rows = [row for row in every if row.statistic == "probability"]
    if not rows:
        return None
    name, note = truth(result), ""
    if len(rows) > _MOST_BARS and (result.source == "density" or result.verdict == "fail"):
        rows = sorted(rows, key=lambda row: -abs(np.nan_to_num(row.z)))
        note = " The worst come first."
    rows = rows[:_MOST_BARS]
    canvas, axis = figure(height=1.2 + 0.24 * len(rows))
    places = np.arange(len(rows))
    axis.barh(places, [row.sampled for row in rows], color=SAMPLED, alpha=0.45, label="draws")
    axis.plot([row.exact for row in rows], places, "|", color=EXACT, ms=13, mew=2, label=name)
    axis.set_yticks(places, [literal(row.variable) for row in rows])
    axis.set(xlabel="posterior probability", ylim=(len(rows) - 0.4, -0.6))
    canvas.legend(loc="outside upper right", ncols=2)
    return canvas, f"The {name} probabilities of the states over their shares of the draws.{note}"


def _traces(shown: Sequence[ElementDraws], note: str, tree: xr.DataTree) -> _Drawn:
    if not shown:
        return None
    diverging, groups = arrays(tree, "sample_stats").get("diverging"), {}
    if diverging is not None and diverging.shape == shown[0].draws.shape and diverging.any():
        groups["sample_stats"] = as_dataset({"diverging": diverging})
        note = f" Black ticks mark divergences.{note}"
    visuals = {"trace": {"width": 0.5, "alpha": 0.6}, "xlabel": {"size": 9}}
    canvas, _ = _panels(az.plot_trace, shown, 3, 2.0, visuals=visuals, groups=groups)
    return canvas, f"The draws in their order, one colour a chain.{note}"


def _ranks(shown: Sequence[ElementDraws], note: str, level: float) -> _Drawn:
    if not shown or len(shown[0].draws) < 2:
        return None
    canvas, axes = figure(columns=len(shown), height=2.2, squeeze=False)
    rng = np.random.default_rng(0)
    for axis, element in zip(axes[0], shown, strict=True):
        ranks = np.unique(element.draws, return_inverse=True)[1]
        shares, excess, band = rank_curves(ranks + rng.random(ranks.shape), level)  # no ties
        axis.fill_between(shares, -band, band, color=MUTED, alpha=0.2, lw=0)
        axis.plot(shares, excess.T, lw=1.2)
        axis.set(title=literal(element.name), xlabel="rank among all draws", xlim=(0, 1))
    axes[0, 0].set_ylabel("excess share below")
    return canvas, (
        "Each chain's ranks among all draws, as a departure from uniform. Chains that agree stay "
        f"within the grey band, but for a chance of {level:g}, the verdict's level.{note}"
    )
