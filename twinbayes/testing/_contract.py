"""The checks that every family of twins is held to, and that a ``Case`` of yours can be too."""

import warnings
from collections.abc import Callable

import numpy as np

from twinbayes.cases.case import Case
from twinbayes.testing._assertions import LEVEL, assert_matches, require
from twinbayes.testing._moments import wrong_moment

_MOMENT_DRAWS = 20_000  # enough to find a Gaussian's sd 3% off


def evidence_is_stated(case: Case) -> None:
    """The log evidence is a number with an error, and names the case's improper priors."""
    evidence = case.exact.log_evidence
    require(np.isfinite(evidence.value), f"The log evidence is {evidence.value}.")
    require(0 <= evidence.se < np.inf, f"The log evidence has the error {evidence.se}.")
    require(
        set(evidence.improper) == set(case.improper),
        f"The case's improper priors are {case.improper}, its evidence's {evidence.improper}.",
    )


def quantiles_invert_the_cdf(case: Case) -> None:
    """``ppf(q)`` is the smallest x with ``cdf(x) ≥ q``, for every element at once."""
    for name, marginal in case.exact.marginals.items():
        shape = np.shape(marginal.mean())
        levels = np.reshape([0.025, 0.3, 0.5, 0.975], (4,) + (1,) * len(shape))
        x = np.asarray(marginal.ppf(levels), dtype=float)
        require(x.shape == (4, *shape), f"The quantiles of {name} have shape {x.shape}.")
        step = 1 if hasattr(marginal, "pmf") else 4 * np.spacing(np.abs(x))
        slack = 1e-6 + case.exact.cdf_error
        above = marginal.cdf(x if hasattr(marginal, "pmf") else x + step) >= levels - slack
        below = marginal.cdf(x - step) <= levels + slack
        require(np.all(above & below), f"The cdf and ppf of {name} disagree.")


def draws_are_repeatable(case: Case) -> None:
    """The seed alone decides the exact draws."""
    first, second = case.exact.draw(5, seed=1), case.exact.draw(5, seed=1)
    for name in case.exact.marginals:
        require(np.array_equal(first[name], second[name]), f"The draws of {name} ignore the seed.")


def draws_follow_the_marginals(case: Case) -> None:
    """The exact draws pass against the exact CDFs, and have the stated means and sds."""
    assert_matches(case.exact, case.exact.draw((4, 1000), seed=1))
    draws, marginals = case.exact.draw(_MOMENT_DRAWS, seed=2), case.exact.marginals
    for name, marginal in marginals.items():
        wrong = wrong_moment(
            name, marginal, draws[name], case.exact.cdf_error, LEVEL / len(marginals)
        )
        require(not wrong, wrong)


def densities_agree(case: Case) -> None:
    """The twin's log joint is the exact log posterior plus the log evidence. Nothing compiles."""
    from twinbayes._pymc import compile_density
    from twinbayes._runtime.quiet import quiet
    from twinbayes._verdict.identity import check_identity

    with quiet():
        found, _ = check_identity(case.exact, compile_density(case.model), np.random.default_rng(1))
    require(found.outcome != "fail", found.detail)
    if found.outcome == "skipped":
        warnings.warn(f"The density identity was not checked. {found.detail}", stacklevel=2)


def mcmc_matches(case: Case) -> None:
    """``tb.check`` passes."""
    from twinbayes._check.checking import check

    result = check(case, seed=1, level=LEVEL)
    require(result.verdict == "pass", f"{result.verdict}: {result.reason}")


CONTRACT: tuple[Callable[[Case], None], ...] = (
    evidence_is_stated,
    quantiles_invert_the_cdf,
    draws_are_repeatable,
    draws_follow_the_marginals,
    densities_agree,
    mcmc_matches,
)


def check_case(case: Case, *, mcmc: bool = False) -> None:
    """Run the contract on one case. Only with ``mcmc`` is the twin compiled and sampled."""
    for clause in CONTRACT:
        if mcmc or clause is not mcmc_matches:
            clause(case)


def contract_tests(*cases: Case) -> Callable[..., None]:
    """A pytest test for each clause and case. Assign it to a name that starts with ``test_``."""
    import pytest

    @pytest.mark.parametrize("clause", CONTRACT, ids=lambda clause: clause.__name__)
    @pytest.mark.parametrize("case", cases, ids=lambda case: case.name)
    def test(case: Case, clause: Callable[[Case], None]) -> None:
        clause(case)

    return test
