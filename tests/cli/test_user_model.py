"""``check model`` and ``audit``, on a file that a user wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import twinbayes as tb
from twinbayes._cli.user_model import load

MODEL = """
import pymc as pm

with pm.Model() as model:
    mu = pm.Flat("mu")
    pm.Normal("y", mu, 1, observed=[1.0, 3.0])

if __name__ == "__main__":
    raise RuntimeError("a long fit, which the command must not start")
"""
UNNORMALISED = """
import pymc as pm

with pm.Model() as model:
    pm.CustomDist(
        "x", logp=lambda x: -x**2 / 2, random=lambda rng, size: rng.normal(size=size)
    )
"""


def write_fit(path, shift):
    draws = np.random.default_rng(1).normal(2 + shift, 0.5**0.5, (4, 1000))
    posterior = xr.Dataset({"mu": (("chain", "draw"), draws)})
    xr.DataTree.from_dict({"posterior": posterior}).to_netcdf(path, engine="h5netcdf")


@pytest.mark.slow
def test_a_right_fit_passes_and_a_wrong_one_fails(run):
    Path("mine.py").write_text(MODEL)
    write_fit("right.nc", 0)
    write_fit("wrong.nc", 0.2)
    line = "check model mine.py --improper mu --seed 1 --level 1e-4 --cdf-error 0.005 --jobs 1"
    found = run(f"{line} --draws right.nc --out report --json").json
    assert found["verdict"] == tb.load("report").verdict == "pass"
    assert found["log_evidence"]["value"] == pytest.approx(
        stats.norm.logpdf(2, 0, 2**0.5), abs=1e-3
    )
    tb.reference(load(Path("mine.py")), improper=["mu"], seed=1).save("reference.npz")
    done = run(f"{line} --draws wrong.nc --reference reference.npz --right-draws mended.nc")
    assert done.status == 1, done.err
    assert "FAIL" in done.out
    mended = xr.load_datatree("mended.nc")
    assert list(mended.observed_data["y"]) == [1, 3]
    again = run(f"{line} --draws mended.nc --reference reference.npz --right-draws mended.nc")
    assert again.status == 0, again.out


def test_the_references_options_reach_the_check(run, monkeypatch):
    def check(model, **options):
        raise tb.InputError(str([options[x] for x in names]))

    names = ("cdf_error", "max_evaluations", "jobs", "scheduler")
    monkeypatch.setattr(tb, "check", check, raising=False)
    Path("mine.py").write_text(MODEL)
    flags = "--cdf-error 0.02 --max-evaluations 9000 --jobs 1 --scheduler here"
    assert "[0.02, 9000, 1, 'here']" in run(f"check model mine.py {flags}").err
    assert "holds 'nu'" in run("check model mine.py --out report --var-names mu,nu").err


def test_the_right_draws_never_replace_a_fit(run):
    write_fit("fit.nc", 0)
    before = Path("fit.nc").read_bytes()
    done = run("check model mine.py --draws fit.nc --right-draws fit.nc")
    assert (done.status, Path("fit.nc").read_bytes()) == (2, before)
    assert "holds something else" in done.err


@pytest.mark.slow
def test_audit(run):
    Path("wrong.py").write_text(UNNORMALISED)
    Path("right.py").write_text(UNNORMALISED.replace("/ 2,", "/ 2 - 0.9189385332046727,"))
    assert run("audit right.py --seed 1 --level 1e-4").status == 0
    done = run("audit wrong.py --seed 1 --level 1e-4 --json")
    assert (done.status, json.loads(done.out)["verdict"]) == (1, "fail")


@pytest.mark.parametrize("command", ["check model", "audit"])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (\n", "mine.py, line 1: SyntaxError"),
        ("print('hello')\nimport no_such_thing\n", "line 2 (`import no_such_thing`): ModuleNot"),
        ("def f():\n    open('data.csv')\nf()\n", "line 2 (`open('data.csv')`): FileNotFound"),
        ("raise SystemExit(0)\n", "SystemExit"),
        ("model = 3\n", "`model` that is of type int"),
        (MODEL.replace("as model", "as mine"), "add `model = mine`"),
    ],
)
def test_a_mistake_in_the_file_is_named(run, command, source, message):
    Path("mine.py").write_text(source)
    done = run(f"{command} mine.py --json")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert "Traceback" not in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nowhere.py", "no such file"),
        ("houses.csv", "no .py file"),
        ("mine.py --draws nowhere.nc", "no such file"),
        ("mine.py --draws houses.csv --improper mu", "houses.csv"),
        ("mine.py --draws houses.csv --chains 2", "leave it out"),
        ("mine.py --level 5", "between 0 and 1"),
    ],
)
def test_a_mistake_in_the_options_is_named(run, line, message):
    Path("mine.py").write_text(MODEL)
    done = run(f"check model {line}")
    assert done.status == 2, done.err
    assert message in done.err
