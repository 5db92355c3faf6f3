"""What a user can settle about a file. The fields are named after the command-line options."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    """None means that the file is to show it. Rows count from 1, as in a spreadsheet."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    last_row: int | None = None
    drop_missing: bool = False
    totals: Literal["drop", "keep"] | None = None
    sheet_option: str = "--sheet"
    """What messages call the option that sets ``sheet``."""
