"""Run an example of the manual, and hold it to the values that its comments show.

A value is shown after ``# =>``, at the end of an expression or of a call of ``print``::

    exact.interval(0.95)  # => theta: (0.552, 0.736); a remark may follow a semicolon

The numbers shown must be all those of the value, in order, each rounded to the digits shown. A
final ``...`` leaves the rest open. Each word shown must occur in the value. Punctuation is free.
"""

import ast
import io
import re
import sys
import tokenize
from contextlib import redirect_stdout
from decimal import Decimal

import numpy as np

MARK = "# =>"
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
WORD = re.compile(r"[^\W\d]\w*")
# A comment that is a number, a bracket or a quotation, perhaps after a name or "about".
LIKE_A_VALUE = re.compile(r"# (about |\w+: |\w+(?=\())?([-−]?\d[\d.e-]*([,:;]|$)|[\[({'\"])")


def run(example, filename, namespace):
    """Execute the statements one by one, and return a complaint for each wrong value."""
    tokens = tokenize.generate_tokens(io.StringIO(example).readline)
    comments = {x.start[0]: x.string for x in tokens if x.type == tokenize.COMMENT}
    complaints = []
    for statement in ast.parse(example).body:
        if not isinstance(statement, ast.Expr):
            exec(compile(ast.Module([statement], []), filename, "exec"), namespace)
            continue
        with redirect_stdout(io.StringIO()) as printed:
            value = eval(compile(ast.Expression(statement.value), filename, "eval"), namespace)
        comment, code = comments.pop(statement.end_lineno, ""), ast.unparse(statement)
        if comment.startswith(MARK):
            text = printed.getvalue() or _in_full(value)
            if not agrees(comment.removeprefix(MARK), text):
                complaints.append(f"{code} gives {text.strip()}, and the page says {comment}")
        elif LIKE_A_VALUE.match(comment):
            complaints.append(f"{code} shows a value that is not checked: start it with {MARK}")
    stray = [comment for comment in comments.values() if comment.startswith(MARK)]
    return complaints + [f"{x} does not end an unindented expression" for x in stray]


def agrees(shown, text):
    """Whether ``shown`` is a fair rounding of ``text``."""
    shown = shown.partition(";")[0].replace("−", "-").strip()
    text = text.replace("−", "-")
    open_ended, shown = shown.endswith("..."), shown.removesuffix("...")
    expected, found = ([Decimal(x) for x in NUMBER.findall(each)] for each in (shown, text))
    if open_ended:
        found = found[: len(expected)]
    return (
        len(expected) == len(found)
        and all(map(_rounds_to, found, expected))
        and set(WORD.findall(NUMBER.sub("", shown))) <= set(WORD.findall(text))
    )


def _rounds_to(found, expected):
    return abs(found - expected) <= Decimal("0.5").scaleb(expected.as_tuple().exponent)


def _in_full(value):
    with np.printoptions(floatmode="unique", threshold=sys.maxsize):
        return repr(value)
