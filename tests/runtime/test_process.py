"""A call leaves the process as it found it, and needs no folder to write to."""

import logging
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from threadpoolctl import threadpool_info

import twinbayes as tb
from twinbayes._runtime.native import compiled
from twinbayes._runtime.quiet import quiet


def settings():
    threads = [pool["num_threads"] for pool in threadpool_info()]
    return list(warnings.filters), logging.getLogger("pymc").level, pytensor.config.cxx, threads


def test_the_thread_that_leaves_last_restores_the_settings():
    before, entered, left = settings(), threading.Event(), threading.Event()

    def second():
        with quiet():
            entered.set()
            left.wait()
            return logging.getLogger("pymc").level

    with ThreadPoolExecutor(1) as pool:
        with quiet():
            level = pool.submit(second)
            entered.wait()
        left.set()
    assert (level.result(), settings()) == (logging.CRITICAL, before)


def test_a_level_that_a_library_sets_on_import_is_silenced_and_then_kept():
    logger = logging.getLogger("arviz")
    before = logger.level
    with quiet():
        logger.setLevel(logging.INFO)
        with quiet():
            assert logger.level == logging.CRITICAL
    after = logger.level
    logger.setLevel(before)
    assert after == logging.INFO


@pytest.mark.slow
def test_calls_from_several_threads_give_their_own_answers_and_change_nothing():
    def evidence(y):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu"), observed=pm.Data("seen", y))
        return model

    models = {y: evidence(y) for y in (0.0, 1.0, 2.0, 3.0)}
    tb.log_evidence(evidence([0.0]), seed=1)  # the libraries that it loads set filters of their own
    before = settings()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: tb.log_evidence(model, seed=1), models.values()))
    assert settings() == before
    for y, z in zip(models, found, strict=True):
        assert z.value == pytest.approx(stats.norm.logpdf(y, 0, 2**0.5), abs=5 * z.se + 1e-6)


def test_a_loop_compiles_where_numba_has_no_place_for_its_cache():
    scope = {}
    exec("def twice(x):\n    return 2 * x", scope)  # with no file, as if its folder were read-only
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(scope["twice"])
    assert compiled(scope["twice"])(np.float64(2)) == 4
