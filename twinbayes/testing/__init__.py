"""Assertions for your own tests: of a distribution, a fit, a sampler, or a ``Case`` of yours.

``targets`` gives known posteriors to test a sampler on. ``CONTRACT`` lists the checks that every
family of ours is held to. One line gives a case of yours all of them, each as its own test::

    test_my_family = contract_tests(my_case)
"""

from twinbayes.testing._assertions import (
    assert_calibrated,
    assert_distribution,
    assert_fit,
    assert_matches,
)
from twinbayes.testing._catalogue import targets
from twinbayes.testing._contract import CONTRACT, check_case, contract_tests
from twinbayes.testing._target import Target

__all__ = [
    "CONTRACT",
    "Target",
    "assert_calibrated",
    "assert_distribution",
    "assert_fit",
    "assert_matches",
    "check_case",
    "contract_tests",
    "targets",
]
