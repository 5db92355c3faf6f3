"""``check model`` and ``audit``: the commands on a Python file that defines ``model``."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import twinbayes as tb
from twinbayes._cli import status
from twinbayes._cli.options import Json, Names, Out, Sampler, Sampling, Seed, text
from twinbayes._cli.workers import Jobs, Scheduler

if TYPE_CHECKING:
    from twinbayes._check.result import Result

ModelFile = Annotated[
    Path, typer.Argument(help="A Python file that defines `model`, in PyMC or Bambi. It is run.")
]
Level = Annotated[float, typer.Option(help="The chance of a false alarm.")]


def check(
    file: ModelFile,
    draws: Annotated[
        str | None,
        text("FIT.nc", "The fit to judge. Or a number: sample that many in each chain."),
    ] = None,
    improper: Annotated[
        Names, text("NAMES", "Variables whose flat prior is to count as density 1.")
    ] = None,
    potentials: Annotated[
        Names, text("NAME=ROLE", "Each Potential's role: prior, or likelihood.")
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved reference for this model.")
    ] = None,
    cdf_error: Annotated[
        float | None,
        typer.Option(help="The goal for the reference's CDFs. Default: what the draws can use."),
    ] = None,
    max_evaluations: Annotated[
        int | None, typer.Option(help="The most evaluations of the density for the reference.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    chains: Annotated[int | None, typer.Option(min=1, max=64, help="Default: 4.")] = None,
    sampler: Sampler = None,
    out: Out = None,
    var_names: Annotated[
        Names, text("NAMES", "The variables that the report of --out leads with.")
    ] = None,
    right_draws: Annotated[
        Path | None,
        typer.Option(metavar="FILE.nc", help="Write the reference's draws here, as a fit."),
    ] = None,
    seed: Seed = None,
    level: Level = 0.01,
    as_json: Json = False,
) -> None:
    """Judge a fit of your own model against a reference that never sees its draws."""
    from twinbayes._cli import answer, json_output, pages
    from twinbayes._cli.problem import progress, split

    answer.require_valid(Sampling(out=out, level=level))
    if var_names and out is None:
        raise tb.InputError("--var-names orders a report; give --out too, or leave it out.")
    if right_draws is not None:
        _require_room(right_draws)
    options = _fit(draws, chains, sampler)
    options |= {"cdf_error": cdf_error, "max_evaluations": max_evaluations}
    options |= {"jobs": jobs, "scheduler": scheduler}
    pairs = (item.partition("=") for item in split(potentials))
    options["potentials"] = {name.strip(): role.strip() for name, _, role in pairs}
    if reference is not None:
        options["reference"] = _existing("--reference", reference)
    with redirect_stdout(sys.stderr):
        model = load(file)
        _require_variables(model, split(var_names))
        progress("Computing the reference, and judging the draws")
        result = tb.check(model, improper=tuple(split(improper)), level=level, seed=seed, **options)
        if right_draws is not None:
            progress(_hand_over(result, right_draws))
        elif result.verdict != "pass" and result.reference and result.reference.reliable:
            progress("With --right-draws FILE.nc, this command writes the reference's draws.")
        if out is not None:
            progress(f"Writing the report to {out}")
            result.save(out, split(var_names) or None)
    if as_json:
        json_output.show(json_output.encode_result(result))
    else:
        pages.show(pages.verdict_last(result))
    raise typer.Exit(status.OF_VERDICT[result.verdict])


def audit(file: ModelFile, seed: Seed = None, level: Level = 0.01, as_json: Json = False) -> None:
    """Test that each of your model's densities is normalised, and agrees with its generator."""
    from twinbayes._cli import answer, json_output, pages

    answer.require_valid(Sampling(level=level))
    with redirect_stdout(sys.stderr):
        found = tb.audit(load(file), seed=seed, level=level)
    if as_json:
        json_output.show(found.summary())
    else:
        pages.show(found._blocks())
    raise typer.Exit(status.OF_VERDICT[found.verdict])


def load(file: Path) -> Any:
    """Run the file, but for its ``if __name__ == "__main__"`` block, and take its ``model``."""
    if _existing("FILE", file).suffix != ".py":
        raise tb.InputError(f"{file} is no .py file; give one that defines `model`.")
    sys.path.append(str(file.resolve().parent))  # it may import the files beside it
    arguments, sys.argv = sys.argv, [str(file)]  # ours would confuse its own parser
    try:
        names = runpy.run_path(str(file), run_name="twinbayes_model")
    except (Exception, SystemExit) as error:
        raise tb.InputError(_mistake(file, error)) from None
    finally:
        sys.argv = arguments

    from twinbayes._pymc.conversion import is_model

    if is_model(names.get("model")):
        return names["model"]
    found = "defines no `model`"
    if "model" in names:
        found = f"has a `model` that is of type {type(names['model']).__name__}"
    others = [name for name, value in names.items() if is_model(value)]
    mend = f"add `model = {others[0]}`" if others else "give that name to a PyMC or Bambi model"
    raise tb.InputError(f"{file} {found}; {mend}, at the top level and outside any __main__ block.")


def _require_variables(model: Any, names: list[str]) -> None:
    """Before the long work."""
    from twinbayes._pymc.conversion import as_pymc

    if not names:
        return
    plain = as_pymc(model)[0]
    known = [x.name for x in plain.free_RVs + plain.deterministics]
    for name in names:
        if not any(name == x or name.startswith(f"{x}[") for x in known):
            raise tb.InputError(f"--var-names holds {name!r}; give names from {known}.")


def _require_room(path: Path) -> None:
    """Before the long work. Only a file that twinbayes wrote as right draws is ever replaced."""
    from twinbayes._records import netcdf, publish
    from twinbayes.values.draws import as_tree

    publish.require_free(path.parent, [])
    if not path.exists():
        return
    with suppress(tb.InputError):
        tree = as_tree(path)
        library = tree["posterior"].attrs.get("inference_library")
        if library == "twinbayes" and netcdf.VERSION in tree.attrs:
            return
    raise tb.InputError(f"--right-draws is {path}, which holds something else; give a new name.")


def _hand_over(result: "Result", path: Path) -> str:
    """Write the right draws, if there are any, and say what was done."""
    from twinbayes._records import netcdf, publish

    if result.reference is None or not result.reference.reliable:
        return f"There is no reliable reference, so {path} was not written"
    tree = result.reference.to_datatree(seed=result.seed)
    publish.publish_file(path, netcdf.encode(tree))
    return f"Wrote the right draws to {path}"


def _mistake(file: Path, error: BaseException) -> str:
    """What went wrong, at the last line of the user's file that was reached."""
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    frames = [x for x in traceback.extract_tb(error.__traceback__) if x.filename == str(file)]
    where = f", line {frames[-1].lineno} (`{frames[-1].line}`)" if frames else ""
    return f"{file}{where}: {type(error).__name__}: {' '.join(str(error).split())}"


def _fit(draws: str | None, chains: int | None, sampler: str | None) -> dict[str, Any]:
    """The arguments of ``tb.check`` that say where the draws come from."""
    if draws is None or (draws.isdecimal() and not Path(draws).exists()):
        return {"draws": int(draws or Sampling.draws), "chains": chains or 4, "sampler": sampler}
    if chains or sampler:
        option = "--chains" if chains else "--sampler"
        raise tb.InputError(f"{option} is given, but --draws has the fit already; leave it out.")
    return {"idata": _existing("--draws", Path(draws))}


def _existing(what: str, path: Path) -> Path:
    if not path.exists():
        raise tb.InputError(f"{what} is {path}, and there is no such file.")
    return path
