"""The named posteriors. Listing them builds nothing, and does not import PyMC."""

from functools import cache, partial

from twinbayes.cases.case import Case
from twinbayes.testing._target import Target
from twinbayes.values import InputError

TAGS = (
    "easy",
    "constrained",
    "correlated",
    "curved",
    "funnel",
    "heavy tails",
    "multimodal",
    "large",
)

# For each source of posteriors, their names and tags. "large" is 30 coordinates or more.
_CATALOGUE: dict[str, dict[str, tuple[str, ...]]] = {
    "family": {
        "coin": ("easy", "constrained"),
        "categorical": ("easy", "constrained"),
        "poisson": ("easy", "constrained"),
        "normal_mean": ("easy",),
        "normal_precision": ("constrained",),
        "normal_wishart": ("constrained",),
        "ridge": ("easy",),
        "ridge_unknown_noise": ("constrained",),
        "lasso": ("correlated",),
        "bimodal_coin": ("multimodal", "constrained"),
    },
    "zoo": {
        "dirichlet": ("constrained",),
        "nested_bounds": ("constrained",),
        "ridge_diabetes": ("correlated",),
        "ridge_50": ("correlated", "large"),
        "logistic": ("correlated",),
        "skewed": ("correlated",),
        "banana": ("curved",),
        "heavy_tails": ("heavy tails",),
        "student_t": ("heavy tails", "correlated"),
        "eight_schools": ("constrained",),
        "eight_schools_centred": ("funnel", "constrained"),
        "funnel": ("funnel",),
        "beta_binomial": ("funnel", "constrained"),
        "poisson_200": ("large", "constrained"),
    },
    "hard": {
        "funnel_16": ("funnel", "constrained"),
        "banana_32": ("curved", "large", "constrained"),
        "cauchy_48": ("multimodal", "heavy tails", "large", "constrained"),
        "ring_64": ("multimodal", "curved", "large", "constrained"),
        "shells_30": ("multimodal", "curved", "large", "constrained"),
        "egg_box_2": ("multimodal", "constrained"),
    },
}


def targets(*tags: str) -> dict[str, Target]:
    """Posteriors with known answers, by name, to test a sampler on.

    Parameters
    ----------
    *tags
        Keep those that have all of these: "easy", "constrained", "correlated", "curved", "funnel",
        "heavy tails", "multimodal" or "large".

    Examples
    --------
    >>> list(tb.testing.targets("heavy tails", "large"))
    ['cauchy_48']
    """
    if unknown := [tag for tag in tags if tag not in TAGS]:
        raise InputError(f"There is no tag {unknown[0]!r}; give some of {', '.join(TAGS)}.")
    return {name: target for name, target in _all().items() if target.tags.issuperset(tags)}


@cache
def _all() -> dict[str, Target]:
    return {
        name: Target(name, frozenset(tags), partial(_build, source, name))
        for source, entries in _CATALOGUE.items()
        for name, tags in entries.items()
    }


def _build(source: str, name: str) -> Case:
    from twinbayes.testing._targets import as_cases

    return {"family": as_cases.family, "zoo": as_cases.zoo, "hard": as_cases.hard}[source](name)
