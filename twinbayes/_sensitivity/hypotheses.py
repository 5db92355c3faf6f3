"""The Bayes factor of a ``tb.hypothesis`` at each setting, with no second integral of the model."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes._integrate import WeightedSample
from twinbayes._sensitivity.rows import Row
from twinbayes._sensitivity.variants import Variant, depends_on
from twinbayes.evidence import restriction
from twinbayes.evidence.hypothesis import null_of, ratio_of_evidences
from twinbayes.values import Estimate


def null_variants(variants: Mapping[int, Variant], fixed: Mapping[str, Any]) -> dict[int, Variant]:
    """The point null at each setting."""
    nulls = {}
    for i, variant in variants.items():
        with variant.entered():
            model, declared = null_of(variant.model, fixed, variant.declared)
        data = {k: x for k, x in variant.data.items() if depends_on(model, variant.model[k])}
        nulls[i] = Variant(model, declared, variant.place, data)
    return nulls


def against_nulls(
    rows: Mapping[int, Row],
    nulls: Mapping[int, Variant],
    solve: Callable[[Mapping[int, Variant]], Mapping[int, Row]],
) -> dict[int, Row]:
    """The rows with their factors. Most nulls have lost the prior that varies, and so are one."""
    firsts: dict[Hashable, int] = {}
    sources = {i: firsts.setdefault(null.density.identity, i) for i, null in nulls.items()}
    found = solve({i: nulls[i] for i in firsts.values()})
    return {
        i: _with_factor(row, ratio_of_evidences(found[sources[i]].estimate, row.estimate))
        for i, row in rows.items()
    }


def restricted(
    row: Row,
    variant: Variant,
    posterior: WeightedSample,
    region: restriction.Restriction,
    rng: np.random.Generator,
) -> Row:
    """The row with its factor, for which the ``posterior``'s points are counted if they suffice."""
    with variant.entered():
        sides = restriction.restricted(variant.model, region, variant.declared, rng, posterior)
    return _with_factor(row, restriction.log_ratio(*sides))


def _with_factor(row: Row, factor: Estimate) -> Row:
    """The curve shows the row's own warnings already."""
    factor = replace(
        factor,
        reliable=factor.reliable and row.estimate.reliable,
        warnings=tuple(x for x in factor.warnings if x not in row.estimate.warnings),
    )
    return row._replace(factor=factor)
