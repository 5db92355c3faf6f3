"""A result in words and tables."""

import math
from collections.abc import Mapping
from statistics import median_low
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from twinbayes._check.report.order import AT_A_GLANCE, order_of
from twinbayes._records.blocks import Banner, Block, Tabular, Text, optional, to_error
from twinbayes._verdict.evidence import joint_error
from twinbayes._verdict.outcome import SCOPE, Check, Verdict
from twinbayes._verdict.table import TableRow
from twinbayes.values import Estimate

if TYPE_CHECKING:
    from twinbayes._check.result import Result

_NEGLIGIBLE = 100  # times smaller than another error, which then sets the digits of both
_SMALLEST_P = 1e-12  # far beyond any level, and beyond where the tests' approximations hold


def findings(result: "Result", most: int) -> list[Block]:
    """All that can be said without a figure: the verdict, and ``most`` elements in each table."""
    return [
        *verdict(result),
        *[Text(result.description)] * bool(result.description),
        *details(result, most),
    ]


def details(result: "Result", most: int) -> list[Block]:
    """The same without the verdict."""
    health = result.diagnostics
    sampler = "" if result.sampler == "unknown" else f" ({result.sampler})"
    run = (
        f"{health.chains} chain{'s' * (health.chains != 1)} of {health.draws:,} draws{sampler}, "
        f"seed {result.seed}, level {result.level:g}. Smallest ESS {health.ess:.0f}, "
        f"largest R-hat {health.r_hat:.3f}, {health.divergences} divergences."
    )
    checks = [check for check in result.checks.values() if check.outcome != "skipped"]
    if result.source == "twin" and len(checks) > 1:  # with a twin and a model, all could apply
        checks = list(result.checks.values())
    if len(checks) == 1 and checks[0].detail in result.reason:  # the verdict has said it all
        p_value = _p_value(checks[0])
        said: list[Block] = [Text(run + f" The verdict's p-value is {p_value}." * bool(p_value))]
    else:
        said = [Text(run), _checks(checks, result.reason)]
    return [*_values(result, most), *said, *_evidence(result)]


def question(result: "Result") -> str:
    """What a check asks."""
    if result.exact_log_evidence is None:
        return "Are these draws from the model's posterior?"
    if result.source == "density":
        return "Did the sampler find the posterior that this model defines?"
    evidence = ", and do they give the right evidence" * (result.log_evidence is not None)
    return f"Are these draws from the exact posterior{evidence}?"


def verdict(result: "Result") -> list[Block]:
    """The verdict and why, and a note on where the truth came from."""
    scope = [Text(SCOPE[result.source], note=True)] if result.source else []
    return [Banner(result.verdict, result.reason), *scope]


def truth(result: "Result") -> str:
    """What the reference is called: a closed form is exact, and a numerical integral is not."""
    estimate = result.exact_log_evidence
    closed = result.source != "density" and estimate is not None and estimate.se == 0
    return "exact" if closed else "reference"


def overview(
    results: Mapping[str, "Result"], expected: Mapping[str, tuple[Verdict, ...]]
) -> Tabular:
    """One row for each result. ``expected`` holds the verdicts of those not meant to pass."""
    rows = []
    for title, result in results.items():
        exact, sampled = result.exact_log_evidence, _second_estimate(result)
        rows.append(
            {"Check": title, "Verdict": result.verdict}
            | ({"Expected": " or ".join(expected.get(title, ["pass"]))} if expected else {})
            | {
                "Log evidence": _beside(exact, sampled),
                "From the draws": _beside(sampled, exact),
                "Error / se": _difference(exact, sampled)[1],
                "ESS": f"{result.diagnostics.ess:.0f}",
            }
        )
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    cells = [[row[name] for name in header] for row in rows]
    return Tabular("PyMC against the reference", header, cells)


def _checks(checks: list[Check], reason: str) -> Tabular:
    rows = [
        [x.name, x.outcome, _p_value(x), "As above." if x.detail in reason else x.detail]
        for x in checks
    ]
    return Tabular("The checks", ["Check", "Outcome", "p", "Finding"], rows)


def _p_value(check: Check) -> str:
    if check.p_value is None or check.name == "identity":
        return ""
    return f"< {_SMALLEST_P:g}" if check.p_value < _SMALLEST_P else f"{check.p_value:.2g}"


def _values(result: "Result", most: int) -> list[Block]:
    order, name = order_of(result), truth(result)
    parts = {"The main parameters": order.leading, "The others, worst first": order.rest}
    if not order.rest:
        parts = {"The parameters": order.leading}
    elif not order.leading:
        parts = {"The parameters, worst first": order.rest}
    tables: list[Block] = []
    for caption, names in parts.items():
        cut = f" ({most} of {len(names):,}; result.table has all)" * (len(names) > most)
        elements = [order.rows[element] for element in names[:most]]
        states = [row for rows in elements for row in rows if row.statistic == "probability"]
        summaries = ([row for row in rows if row.statistic != "probability"] for rows in elements)
        if continuous := list(filter(None, summaries)):
            tables.append(_summaries(caption + cut, continuous, name))
        if states:
            tables.append(_states(f"{caption}{cut}: their states", states, name, 2 * most))
    if len(order.rest) > AT_A_GLANCE and result.source:
        count = sum(len(order.rows[element]) for element in order.rest)
        chance = (
            f"These are the worst of {count:,} comparisons. By chance alone, the largest z of "
            f"so many is about ±{-ndtri(1 / (2 * count + 2)):.1f}."
        )
        tables.append(Text(chance, note=True))
    return tables


def _summaries(caption: str, elements: list[list[TableRow]], name: str) -> Tabular:
    """For each element, a line of the reference's statistics over a line of the draws'."""
    statistics = list(dict.fromkeys(row.statistic for rows in elements for row in rows))
    lines = []
    for rows in elements:
        first, by_statistic = rows[0], {row.statistic: row for row in rows}
        ordered = [by_statistic.get(statistic) for statistic in statistics]
        se = median_low([row.se for row in rows if row.se > 0] or [math.nan])  # sets the digits
        exact = [to_error(row.exact, se) if row else "" for row in ordered]
        sampled = [to_error(row.sampled, se) if row else "" for row in ordered]
        worst = max((row.z for row in rows if not math.isnan(row.z)), key=abs, default=math.nan)
        pair = [[name, *exact, "", "", ""]] * any(exact)
        pair.append(["draws", *sampled, optional(worst, "+z.1f"), *_health(first)])
        lines += [[first.variable * (i == 0), *line] for i, line in enumerate(pair)]
    header = ["Variable", "From", *statistics, "Worst z", "ESS", "R-hat"]
    return Tabular(caption, header, lines)


def _states(caption: str, rows: list[TableRow], name: str, most: int) -> Tabular:
    if len(rows) > most:
        caption += f", the worst {most} of {len(rows):,}"
        rows = sorted(rows, key=lambda row: -abs(np.nan_to_num(row.z)))[:most]
    lines = [
        [
            row.variable,
            *(to_error(x, row.se) for x in (row.exact, row.sampled)),
            optional(row.z, "+z.1f"),
            *_health(row),
        ]
        for row in rows
    ]
    header = ["State", f"{name.capitalize()} probability", "Share of the draws", "z"]
    return Tabular(caption, [*header, "ESS", "R-hat"], lines)


def _health(row: TableRow) -> list[str]:
    return [optional(row.ess, ".0f"), optional(row.r_hat, ".3f")]


def _evidence(result: "Result") -> list[Block]:
    exact, sampled = result.exact_log_evidence, _second_estimate(result)
    routes = {
        "Reference": (exact, sampled),
        "From the draws": (sampled, exact),
        "For comparison": (result.smc_log_evidence, exact),
    }
    found = {route: (estimate, other) for route, (estimate, other) in routes.items() if estimate}
    rows = [
        [
            f"{route}: {estimate.method}",
            _beside(estimate, other),
            *_difference(None if estimate is exact else exact, estimate),
        ]
        for route, (estimate, other) in found.items()
    ]
    notes = [warning for estimate, _ in found.values() for warning in estimate.warnings]
    if improper := next((e.improper for e, _ in found.values() if e.improper), ()):
        notes.append(f"The flat prior on {', '.join(improper)} counts as density 1.")
    remarks: list[Block] = [Text(" ".join(dict.fromkeys(notes)))] * bool(notes)
    if len(rows) > 1:
        header = ["Route", "Value", "Error", "Error / se"]
        return [Tabular("The log evidence by each route, in nats", header, rows), *remarks]
    for estimate, other in found.values():
        if value := _beside(estimate, other):
            method = estimate.method + ", not reliable" * (not estimate.reliable)
            return [Text(f"The log evidence is {value} nats ({method})."), *remarks]
    return remarks


def _second_estimate(result: "Result") -> Estimate | None:
    """None where the result only repeats the reference's own evidence."""
    exact, sampled = result.exact_log_evidence, result.log_evidence
    repeated = exact and sampled and result.source == "density" and sampled.method == exact.method
    return None if repeated else sampled


def _beside(estimate: Estimate | None, other: Estimate | None) -> str:
    """With its error as the verdict counts it; or, if that is negligible, to the other's digits."""
    if estimate is None or not math.isfinite(estimate.value):
        return ""
    if other is not None and estimate.se < other.se / _NEGLIGIBLE:
        return to_error(estimate.value, joint_error(estimate, other))
    if not estimate.se:
        return f"{estimate.value:.6f}"
    se = joint_error(Estimate(estimate.value), estimate)
    return f"{to_error(estimate.value, se)} ± {se:.2g}"


def _difference(exact: Estimate | None, estimate: Estimate | None) -> tuple[str, str]:
    if exact is None or estimate is None:
        return "", ""
    gap = estimate.value - exact.value
    return optional(gap, "+.2g"), optional(gap / joint_error(exact, estimate), "+z.1f")
