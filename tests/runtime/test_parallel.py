import pytest
from distributed import LocalCluster

import twinbayes as tb
from twinbayes._calibrate.replication import FamilySettings
from twinbayes._calibrate.sweep import sweep
from twinbayes._runtime import parallel


def test_a_cluster_with_no_workers_is_named_and_serves_once_it_has_some(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 2)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=2, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(tb.InputError, match=f"{address}' has no workers"):
            sweep(FamilySettings("coin"), 2, tmp_path / "sweep", scheduler=address)
        cluster.scale(1)
        cluster.wait_for_workers(1)
        assert sorted(parallel.unordered(abs, [-1, -2], scheduler=address)) == [1, 2]
