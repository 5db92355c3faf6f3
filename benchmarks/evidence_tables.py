"""Markdown tables of the evidence benchmark's log."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

_ROUNDING_LEVEL = 1e-10
_PEERS = ["normal", "warp3", "smc", "dynesty"]


def report(rows: list[dict]) -> str:
    if not rows:
        return "The log is empty."
    log = pd.DataFrame(rows)
    parts = [accuracy(log), cost(log)]
    parts += [
        coverage(log, name)
        for name in ("twinbayes", "quick", "frugal")
        if name in set(log["method"])
    ]
    return "\n\n".join(parts)


def accuracy(log: pd.DataFrame) -> str:
    rmse = _by_method(log.assign(square=log["error"] ** 2), "square", "mean") ** 0.5
    evaluations = _by_method(log, "evaluations", "mean")
    facts = log.groupby("target", sort=False)[["size", "gaussian"]].first()
    better = rmse[["normal", "warp3"]].min(axis=1)
    # An error that falls as 1/√evaluations: what bridgesampling would reach, were draws free.
    work = (rmse**2 * evaluations) ** 0.5
    ratios = pd.DataFrame(
        {
            "ratio": better / rmse["twinbayes"],
            "at our evaluations": work[["normal", "warp3"]].min(axis=1) / work["twinbayes"],
            "at its evaluations": better / rmse["frugal"],
        }
    )
    errors = rmse[["twinbayes", "frugal", *_PEERS]].map(_formatter("{:.1e}"))
    table = pd.concat([facts["size"], errors, ratios.map(_formatter("{:.3g}"))], axis=1)
    others = ratios[~facts["gaussian"]].dropna()
    summary = [
        f"{name}: {gmean(x):.3g} (least {x.min():.3g})" for name, x in others.items() if len(x)
    ]
    heading = "Root mean square error, and bridgesampling's better one over ours"
    means = f"Geometric means over {len(others)} targets that are not Gaussian"
    return f"{heading}\n\n{markdown(table)}\n\n{means}: {'; '.join(summary)}"


def cost(log: pd.DataFrame) -> str:
    methods = ["twinbayes", "quick", "frugal", *_PEERS]
    seconds = _by_method(log, "seconds", "median")[methods].map(_formatter("{:.2f}"))
    thousands = (_by_method(log, "evaluations", "median")[methods] / 1000).map(_formatter("{:.0f}"))
    table = (seconds + " / " + thousands).replace("– / –", "–")
    table.insert(0, "compile", log.groupby("target")["compile_seconds"].max().round(1))
    small = log[(log["method"] == "twinbayes") & (log["size"] <= 60) & (log["run"] > 0)]
    slowest = f"Slowest default call up to 60 parameters: {small['seconds'].max():.1f} s (target 2)"
    return f"Median CPU seconds / thousands of evaluations\n\n{markdown(table)}\n\n{slowest}"


def coverage(log: pd.DataFrame, method: str) -> str:
    runs = log[log["method"] == method]
    z = (runs["error"] / np.hypot(runs["se"], runs["truth_se"])).abs()
    reliable = runs["reliable"].astype(bool)
    runs = runs.assign(covered=z <= 2, reliable=reliable, worst=z.where(reliable))
    groups = runs.groupby("target", sort=False)
    table = pd.DataFrame(
        {
            "runs": groups.size(),
            "median se": groups["se"].median().map("{:.1e}".format),
            "within 2 se": groups["covered"].mean().map("{:.1%}".format),
            "reliable": groups["reliable"].mean().map("{:.1%}".format),
            "worst reliable, in se": groups["worst"].max().round(1),
        }
    )
    table.loc[groups["se"].median() < _ROUNDING_LEVEL, "within 2 se"] = "rounding"
    rest = runs[groups["se"].transform("median") >= _ROUNDING_LEVEL]
    pooled = (
        f"Of {len(rest):,} runs above rounding level, {rest['covered'].mean():.1%} are within 2 se "
        f"and {rest['reliable'].mean():.1%} reliable; the worst is {rest['worst'].max():.1f} se off"
    )
    return f"Error bars: {method}\n\n{markdown(table)}\n\n{pooled}"


def hard_problems(rows: list[dict]) -> str:
    """A row for each problem and method."""
    if not rows:
        return "The log is empty."
    log = pd.DataFrame([{"reliable": np.nan} | row for row in rows])
    log = log.assign(z=(log["error"] / log["se"]).abs(), reliable=log["reliable"].astype(float))
    groups = log.groupby(["target", "method"])
    table = pd.DataFrame(
        {
            "runs": groups.size(),
            "error": groups["error"]
            .agg(lambda x: np.sqrt((x**2).mean()))
            .map(_formatter("{:.2g}")),
            "median se": groups["se"].median().map(_formatter("{:.2g}")),
            "within 2 se": groups["z"].agg(lambda z: (z <= 2).sum()),
            "worst, in se": groups["z"].max().map(_formatter("{:.1f}")),
            "reliable": groups["reliable"].sum(min_count=1).map(_formatter("{:.0f}")),
            "evaluations": groups["evaluations"].median().map("{:,.0f}".format),
            "CPU s": groups["seconds"].median().round(1),
        }
    )
    return markdown(table.reset_index("method"))


def _by_method(log: pd.DataFrame, column: str, statistic: str) -> pd.DataFrame:
    table = log.reindex(columns=["target", "method", column]).groupby(["target", "method"])[column]
    methods = ["twinbayes", "quick", "frugal", *_PEERS]
    return table.agg(statistic).unstack().reindex(index=log["target"].unique(), columns=methods)


def _formatter(pattern: str):
    return lambda value: "–" if np.isnan(value) else pattern.format(value)


def markdown(table: pd.DataFrame) -> str:
    rows = [["target", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
