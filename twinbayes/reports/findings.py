"""A result in words and tables."""

import math

from twinbayes.reports.blocks import Banner, Block, Tabular, Text, cell
from twinbayes.values import Estimate
from twinbayes.verdict.evidence import joint_error
from twinbayes.verdict.result import Result
from twinbayes.verdict.table import Row


def findings(result: Result, most_rows: int | None = None) -> list[Block]:
    """All that can be said of a result without a figure."""
    health = result.diagnostics
    run = (
        f"{health.chains} chains of {health.draws:,} draws ({result.sampler}), seed {result.seed}, "
        f"level {result.level:g}. Smallest ESS {health.ess:.0f}, largest R-hat {health.r_hat:.3f}, "
        f"{health.divergences} divergences."
    )
    passed = "The draws agree with the reference in every check that applies."
    return [
        Banner(result.verdict, passed if result.verdict == "pass" else result.reason),
        Text(f"{result.description} {run}".strip()),
        _checks(result),
        _values(result.rows, most_rows),
        *_evidence(result),
    ]


def overview(results: dict[str, Result]) -> Tabular:
    """One row for each result."""
    header = ["Check", "Verdict", "Exact log evidence", "From the draws", "Error / se", "ESS"]
    rows = [
        [
            title,
            result.verdict,
            result.exact_log_evidence.with_error() if result.exact_log_evidence else "",
            result.log_evidence.with_error() if result.log_evidence else "",
            _difference(result.exact_log_evidence, result.log_evidence)[1],
            f"{result.diagnostics.ess:.0f}",
        ]
        for title, result in results.items()
    ]
    return Tabular("PyMC against the reference", header, rows)


def _checks(result: Result) -> Tabular:
    rows = [
        [
            check.name,
            check.outcome,
            "" if check.p_value is None or check.name == "identity" else f"{check.p_value:.2g}",
            "As above."
            if check.detail == result.reason and check.outcome != "pass"
            else check.detail,
        ]
        for check in result.checks.values()
    ]
    return Tabular("The three checks", ["Check", "Outcome", "p", "Finding"], rows)


def _values(rows: tuple[Row, ...], most: int | None) -> Tabular:
    caption = "Exact against sampled values"
    if most is not None and len(rows) > most:
        caption += f": the {most} of {len(rows)} with the largest errors"
        worst = sorted(range(len(rows)), key=lambda i: -abs(rows[i].z))[:most]
        rows = tuple(rows[i] for i in sorted(worst))
    header = ["Variable", "Statistic", "Exact", "Sampled", "se", "Error / se", "ESS", "R-hat"]
    cells = [
        [
            row.variable,
            row.statistic,
            _to_precision(row.exact, row.se),
            _to_precision(row.sampled, row.se),
            _optional(row.se, ".2g"),
            _optional(row.z, "+.1f"),
            _optional(row.ess, ".0f"),
            _optional(row.r_hat, ".3f"),
        ]
        for row in rows
    ]
    return Tabular(caption, header, cells)


def _evidence(result: Result) -> list[Block]:
    exact = result.exact_log_evidence
    routes = {
        "Reference": exact,
        "From the draws": result.log_evidence,
        "For comparison": result.smc_log_evidence,
    }
    found = {route: estimate for route, estimate in routes.items() if estimate}
    rows = [
        [
            f"{route}: {estimate.method}",
            estimate.with_error() if math.isfinite(estimate.value) else "none",
            *_difference(None if estimate is exact else exact, estimate),
        ]
        for route, estimate in found.items()
    ]
    notes = [warning for estimate in found.values() for warning in estimate.warnings]
    if improper := next((e.improper for e in found.values() if e.improper), ()):
        notes.append(f"The flat prior on {', '.join(improper)} counts as density 1.")
    table = Tabular(
        "The log evidence by each route", ["Route", "Value", "Error", "Error / se"], rows
    )
    return [table, Text(" ".join(dict.fromkeys(notes)))] if notes else [table] * bool(rows)


def _difference(exact: Estimate | None, estimate: Estimate | None) -> tuple[str, str]:
    if exact is None or estimate is None:
        return "", ""
    gap = estimate.value - exact.value
    return _optional(gap, "+.2g"), _optional(gap / joint_error(exact, estimate), "+.1f")


def _to_precision(value: float, se: float) -> str:
    """Enough digits to show a difference of a tenth of the standard error."""
    if not (math.isfinite(value) and value and 0 < se < math.inf):
        return cell(value)
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(se)) + 2
    return f"{value:#.{min(15, max(3, digits))}g}".rstrip(".")


def _optional(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)
