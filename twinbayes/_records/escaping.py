"""Keep a user's labels as text, whatever they contain."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is no emphasis, and leaving it alone keeps the source readable.
_MARKDOWN = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def printable(text: object) -> str:
    """Control characters spelled out, so that they cannot steer a terminal or end a table row."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def markdown(text: object) -> str:
    """Text that Markdown shows as it is."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def code_spans(prose: str) -> list[tuple[str, bool]]:
    """An author's prose in pieces, each with whether it stood between backticks."""
    pieces = re.split(r"`([^`]+)`", " ".join(prose.split()))
    return [(piece, bool(i % 2)) for i, piece in enumerate(pieces)]
