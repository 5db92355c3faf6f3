"""Models of the size that people fit, and the ways to bound and share the work."""

import os
import threading

import large_models
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import simulated_models
from scipy import special, stats

import twinbayes as tb
from twinbayes._pymc import compile_density, kernel
from twinbayes._pymc.target import structure_of

Z = stats.t(31).isf(1e-4 / 2)


def assert_right(reference, truth, uncertainty=0.0):
    z = reference.log_evidence
    assert z.reliable, z.warnings
    assert reference.cdf_error <= 0.01
    assert abs(z.value - truth) < Z * np.hypot(z.se, uncertainty)
    assert z.se <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", ["roaches_overdispersed", "toenail"])
def test_real_posteriors_have_their_known_evidence(name):
    try:
        model, declared = large_models.load(name)
    except FileNotFoundError as error:
        pytest.skip(f"there is no {error.filename}")
    assert_right(tb.reference(model, seed=1, **declared), *large_models.LOG_EVIDENCES[name])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "size", "latent"),
    [
        ("logistic_groups", 1000, 1000),
        ("correlated_effects", 150, 300),
        ("latent_classes", 1000, 1000),
        ("crossed_effects", 300, 360),
    ],
)
def test_simulated_hierarchies_have_their_known_evidence(kind, size, latent):
    model, evidence = getattr(simulated_models, kind)(size, np.random.default_rng(0))
    reference = tb.reference(model, seed=1)
    assert_right(reference, evidence())
    assert reference.log_evidence.diagnostics["latent_coordinates"] >= latent
    other = getattr(simulated_models, kind)(size, np.random.default_rng(1))[1]()
    assert abs(reference.log_evidence.value - other) > Z * reference.log_evidence.se


@pytest.mark.slow
def test_a_dense_block_that_is_not_gaussian_is_annealed():
    """Rotated, the coordinates are independent, which the model's graph does not show."""
    size, rng = 200, np.random.default_rng(0)
    rotation, counts = stats.ortho_group.rvs(size, random_state=rng), rng.poisson(1, size)
    with pm.Model() as model:
        pm.Poisson("y", pt.exp(rotation @ pm.Normal("z", shape=size)), observed=counts)
    z, weights = special.roots_hermitenorm(80)
    each = stats.poisson.pmf(counts[:, None], np.exp(z)) @ weights / weights.sum()
    reference = tb.reference(model, seed=1)
    assert_right(reference, np.log(each).sum())
    assert reference.log_evidence.method == "annealed importance sampling"


@pytest.mark.slow
def test_effects_that_sum_to_zero_keep_a_sparse_factor():
    size, y = 400, np.random.default_rng(0).normal(0, 1.3, 400)
    with pm.Model() as model:
        effects = pm.Normal("a", shape=size)
        pm.Normal("sum", effects.sum(), 0.5, observed=0.0)
        pm.Normal("y", effects, 1, observed=y)
    structure = structure_of(compile_density(model))
    assert (structure.hessian.nnz, [len(x) for x in structure.sums]) == (size, [size])
    loadings = np.vstack([np.ones(size), np.eye(size)])
    covariance = loadings @ loadings.T + np.diag(np.r_[0.25, np.ones(size)])
    assert_right(
        tb.reference(model, seed=1), stats.multivariate_normal(cov=covariance).logpdf(np.r_[0, y])
    )


@pytest.mark.slow
def test_the_graph_shows_what_differences_of_the_gradient_do():
    rng = np.random.default_rng(0)
    group, x = rng.permutation(20) % 6, rng.normal(size=20)
    with pm.Model() as model:
        effects = pm.Normal("z", shape=(6, 2)) @ pt.stack([[1, pm.Normal("tie")], [0, 1]])
        walk = pm.GaussianRandomWalk("walk", init_dist=pm.Normal.dist(), shape=20)
        spikes = pm.NormalMixture("spikes", [0.5, 0.5], [0, 0], [0.5, 3], shape=4)
        mean = effects[group, 0] + effects[group, 1] * x + walk + np.eye(4)[group % 4] @ spikes
        pm.Poisson("y", pt.exp(mean), observed=rng.poisson(2, 20))
    density = compile_density(model)
    point = density.initial_point(0, 0.3)
    gradients = density.log_density_and_gradient(
        point + np.eye(density.size + 1, density.size) / 100
    )[1]
    measured = np.abs(gradients[:-1] - gradients[-1]) > 1e-9
    structure = structure_of(density)
    np.testing.assert_array_equal(structure.hessian.toarray(), measured)
    assert structure.terms(point[None]).sum() == pytest.approx(density.log_density(point[None])[0])


def narrow():
    with pm.Model() as model:
        y = 9192631770 + np.array([0.003, 0.012, 0.008, 0.019])
        pm.Normal("y", pm.Normal("f", 9192631770, 0.1), 0.01, observed=y)
    return model


def test_a_narrow_posterior_is_no_constant():
    reference = tb.reference(narrow(), seed=1)
    assert reference.marginals["f"].std() == pytest.approx(0.004994, rel=0.03)
    draws = np.random.default_rng(0).normal(9192631770 + 0.0105 * 400 / 401, 0.004994, (4, 1000))
    assert tb.compare(reference, {"f": draws}, level=1e-4).verdict == "pass"
    assert tb.compare(reference, {"f": draws + 0.05}).verdict == "fail"


def coin():
    return tb.cases.coin(2, 8).model


def test_the_goal_sets_the_work_and_a_limit_bounds_it():
    fine, rough = (tb.reference(coin(), seed=1, cdf_error=x) for x in (0.01, 0.04))
    bounded = tb.reference(coin(), seed=1, cdf_error=1e-4, max_evaluations=10_000)
    evaluations = [x.log_evidence.diagnostics["evaluations"] for x in (fine, rough, bounded)]
    assert evaluations[1] < evaluations[0]
    assert evaluations[2] <= 10_000
    # Missing a goal is no doubt. It is a larger error.
    assert bounded.reliable
    assert 1e-3 < bounded.cdf_error < 0.02
    assert (
        abs(bounded.marginals["theta"].cdf(0.2) - stats.beta.cdf(0.2, 3, 9)) < Z * bounded.cdf_error
    )


@pytest.mark.parametrize(
    "setting", [{"cdf_error": 0}, {"cdf_error": 2}, {"max_evaluations": 5}, {"jobs": 0}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(tb.InputError, match=next(iter(setting))):
        tb.reference(coin(), **setting)


def assert_same(one, other):
    assert one.log_evidence == other.log_evidence
    np.testing.assert_array_equal(one.mean["theta"], other.mean["theta"])


def test_the_number_of_cores_changes_nothing(monkeypatch):
    alone = tb.reference(coin(), seed=1)
    monkeypatch.setattr(kernel, "usable_cores", lambda: 3)
    monkeypatch.setattr(kernel, "_WORTH_A_THREAD", 2**12)
    assert_same(tb.reference(coin(), seed=1), alone)


@pytest.mark.slow
def test_other_processes_give_the_same():
    assert_same(tb.reference(coin(), seed=1, jobs=2), tb.reference(coin(), seed=1))


@pytest.mark.slow
def test_a_cluster_gives_the_same_though_a_worker_is_killed():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.LocalCluster(dashboard_address=None, **settings) as cluster:
        killed, finished = [], threading.Event()

        def kill_a_busy_worker():
            while not (killed or finished.wait(0.05)):
                busy = [x.name for x in list(cluster.scheduler.workers.values()) if x.processing]
                for name in busy[:1]:
                    killed.append(cluster.workers[name].pid)
                    os.kill(killed[0], 9)

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        found = tb.reference(coin(), seed=1, scheduler=cluster.scheduler_address)
        finished.set()
    assert killed
    assert_same(found, tb.reference(coin(), seed=1))
