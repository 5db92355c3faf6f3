"""The options that say where parallel work runs."""

from typing import Annotated

import typer

Jobs = Annotated[
    int | None, typer.Option(min=1, help="Worker processes. Default: one for each core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
]
