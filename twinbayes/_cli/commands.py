"""``exact`` and ``check``: one subcommand a family, built from the dataclasses of its options."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import typer

from twinbayes._cli import status
from twinbayes._cli.families import FAMILIES, FamilyCommand
from twinbayes._cli.options import Output, Reading, Sampling, Splitting, Varying


def group(name: str, help: str) -> typer.Typer:
    """The command ``exact`` or ``check``."""
    app = typer.Typer(
        help=help,
        epilog=f"Example: twinbayes {name} coin {FAMILIES['coin'].example}",
        no_args_is_help=True,
    )
    for family_name, family in FAMILIES.items():
        variable = ", ".join(family.variable.replace("_", "-").split())
        varies = f"--sensitivity can vary: {variable}.\n\n" * bool(variable)
        app.command(
            family_name,
            help=family.options.__doc__,
            short_help=family.options.__doc__,  # or the list of families would cut it short
            epilog=f"{varies}\b\nExample: twinbayes {name} {family_name} {family.example}",
        )(_command(family, sampled=name == "check"))
    return app


def _command(family: FamilyCommand, *, sampled: bool) -> Callable[..., None]:
    reads = "file" in inspect.signature(family.options).parameters
    groups = [family.options, *[Splitting] * reads, *[Varying] * bool(family.variable), Output]
    groups += [*[Sampling] * sampled, *[Reading] * reads]

    def command(**given: Any) -> None:
        from twinbayes._cli import answer, json_output, pages, sensitivity
        from twinbayes._cli.reader import Reader
        from twinbayes.tables import Settings

        options, output, sampling = (_filled(x, given) for x in (family.options, Output, Sampling))
        answer.require_valid(sampling, output.interval)
        grid = sensitivity.parse(given.get("sensitivity") or [], family.variable.split(), options)
        reader = Reader(_filled(Settings, given), given.get("by"), sampled)
        with redirect_stdout(sys.stderr):  # whatever a library prints, the answer stands alone
            answers = answer.find(family, options, reader, grid, output.interval)
            if sampled:
                answers = answer.checked(answers, sampling)
            if sampling.out is not None:
                pages.save(answers, sampling.out)
        if output.as_json:
            json_output.show(json_output.encode(answers))
        else:
            pages.show(pages.in_terminal(answers))
        raise typer.Exit(status.OF_VERDICT[answers.verdict])

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for options in groups
        for parameter in inspect.signature(options).parameters.values()
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _filled(options: Any, given: dict[str, Any]) -> Any:
    return options(
        **{x.name: given[x.name] for x in dataclasses.fields(options) if x.name in given}
    )
