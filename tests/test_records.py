"""Every kind of record shows, saves and loads itself in the same way."""

import json

import numpy as np
import pymc as pm
import pytest

import twinbayes as tb
from twinbayes._cli import main
from twinbayes._records import store

NAME = "<b>θ"


def coin():
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta(NAME, 1, 1), observed=2)
    return model


def exact_but_sometimes_broken(model, *, draws, chains, seed):
    heads = int(model.rvs_to_values[model["heads"]].eval())
    if heads == 0:
        raise ValueError("no heads")
    return {NAME: np.random.default_rng(seed).beta(1 + heads, 11 - heads, (chains, draws))}


def curve():
    def case(a):
        return tb.cases.categorical({NAME: 3, "b": 5}, prior=a)

    return tb.sensitivity(case, {"a": [0.5, 1, 4]}, against=case(1e6).exact.log_evidence)


def result():
    exact = tb.cases.categorical([3, 5]).exact
    return tb.compare(exact, exact.draw((2, 200), 1), labels={"theta": [NAME, "b"]})


MAKERS = {
    "result": result,
    "audit": lambda: tb.audit(coin(), seed=1),
    "calibration": lambda: tb.calibrate(
        coin(), sampler=exact_but_sometimes_broken, replications=30, seed=1, jobs=1
    ),
    "curve": curve,
    "reference": lambda: tb.quadrature(coin()),
}
SLOW = ("audit", "calibration")


@pytest.fixture(
    scope="module",
    params=[pytest.param(kind, marks=[pytest.mark.slow] * (kind in SLOW)) for kind in MAKERS],
)
def saved(request, tmp_path_factory):
    record = MAKERS[request.param]()
    return record, record.save(tmp_path_factory.mktemp(request.param) / "saved")


def test_a_record_comes_back_as_it_was(saved, tmp_path):
    record, path = saved
    again = type(record).load(tb.load(path).save(tmp_path / "again"))
    assert type(again) is type(record)
    assert (str(again), again._repr_html_()) == (str(record), record._repr_html_())
    if not isinstance(record, tb.Reference):
        assert again.summary() == record.summary()
        assert again.table.equals(record.table)
    assert getattr(again, "estimates", None) == getattr(record, "estimates", None)


def test_a_notebook_shows_a_table_whose_labels_stay_text(saved):
    html = saved[0]._repr_html_()
    assert "<table>" in html
    assert "&lt;b&gt;θ" in html
    assert NAME not in html


def test_a_record_of_another_kind_is_refused_by_name(saved):
    record, path = saved
    other = tb.Result if isinstance(record, tb.Reference) else tb.Reference
    with pytest.raises(tb.InputError, match=f"holds a saved {type(record).__name__.lower()}"):
        other.load(path)


def test_the_command_shows_any_saved_report(saved, capsys):
    record, path = saved
    with pytest.raises(SystemExit) as stop:
        main(["report", str(path), "--json"])
    out, err = capsys.readouterr()
    if isinstance(record, tb.Reference):
        assert (stop.value.code, "tb.load" in err) == (2, True)
    else:
        assert json.loads(out)["kind"] == type(record).__name__.lower()


def test_a_flipped_bit_in_a_file_is_refused_or_changes_nothing(tmp_path):
    content = store.archive(store.Contents({"a": 1}, parts={"x": np.arange(3.0)}))
    path, refused = tmp_path / "flipped.npz", 0
    for place in range(len(content)):
        flipped = bytearray(content)
        flipped[place] ^= 1 << place % 8
        path.write_bytes(flipped)
        try:
            with store.opened(path) as found:
                read = found.header, found.arrays["x"].tolist()
        except tb.InputError:
            refused += 1
        else:
            assert read == ({"a": 1}, [0, 1, 2])
    assert refused > len(content) / 2
