"""The ``twinbayes`` command. Commands import what they need when they run, so help is quick."""

import inspect
import io
import sys
import traceback
from collections.abc import Callable, Sequence

import typer

from twinbayes._cli import calibrate, commands, experiments, status, user_model

app = typer.Typer(
    help="Is this Bayesian computation right?\n\n"
    "Get the exact answer for your data, or check a PyMC or Bambi fit against the true posterior. "
    "The exit status is 0 for a pass, 1 for a fail, 2 for bad input and 3 for inconclusive.",
    epilog="Example: twinbayes run coin",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(
    commands.group("exact", "Print the exact posterior and evidence of your data."), name="exact"
)
_check = commands.group("check", "Judge a fit of your own model, or of a family in PyMC.")
_check.command(
    "model",
    short_help="Your own PyMC or Bambi model, from a Python file.",
    epilog="Example: twinbayes check model schools.py --draws fit.nc",
)(user_model.check)
app.add_typer(_check, name="check")
app.command(
    "audit",
    short_help="Test each distribution in your own model.",
    epilog="Example: twinbayes audit schools.py",
)(user_model.audit)
app.command("run", epilog="Example: twinbayes run coin ridge --out results")(experiments.run)
app.command("list", epilog="Example: twinbayes list")(experiments.list_experiments)
app.command("report", epilog="Example: twinbayes report results/coin")(experiments.report)
app.command(
    "calibrate",
    short_help="Measure how often a right computation is failed.",
    epilog="Example: twinbayes calibrate coin --replications 1000",
)(calibrate.calibrate)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and turn what goes wrong into its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="twinbayes")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Rich and Typer say 1, which means fail
            sys.exit(status.CLOSED_PIPE)
        raise
    except Exception as error:
        from twinbayes.values import InputError

        if isinstance(error, InputError):
            from twinbayes._records.escaping import printable

            print(f"Error: {printable(error)}", file=sys.stderr)
            sys.exit(status.BAD_INPUT)
        traceback.print_exc()
        sys.exit(status.CRASH)


def run_script(run: Callable[..., None]) -> None:
    """Give an experiment's script the options of ``twinbayes run``."""
    main(["run", inspect.getfile(run), *sys.argv[1:]])
