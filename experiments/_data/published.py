"""Small data sets on which default Bayes factors and hierarchical models are usually shown."""

import numpy as np
import pandas as pd

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
"""Ten patients' hours of sleep under one drug, less those under another (Student 1908)."""

SCHOOLS = pd.DataFrame(
    {"effect": [28, 8, -3, 7, -1, 1, 18, 12], "sd": [15, 10, 16, 11, 9, 11, 10, 18]},
    index=list("ABCDEFGH"),
)
"""The effect of coaching on test scores in eight schools, with standard errors (Rubin 1981)."""

HITS = np.array([18, 17, 16, 15, 14, 14, 13, 12, 11, 11, 10, 10, 10, 10, 10, 9, 8, 7])
"""Eighteen baseball players' hits in their first 45 turns of 1970 (Efron and Morris 1975)."""

_ATTITUDE = """
    43 51 30 39 61 92 45   63 64 51 54 63 73 47   71 70 68 69 76 86 48   61 63 45 47 54 84 35
    81 78 56 66 71 83 47   43 55 49 44 54 49 34   58 67 42 56 66 68 35   71 75 50 55 70 66 41
    72 82 72 67 71 83 31   67 61 45 47 62 80 41   64 53 53 58 58 67 34   67 60 47 39 59 74 41
    69 62 57 42 55 63 25   68 83 83 45 59 77 35   77 77 54 72 79 77 46   81 90 50 72 60 54 36
    74 85 64 69 79 79 63   65 60 65 75 55 80 60   65 70 46 57 75 85 46   50 58 68 54 64 78 52
    50 40 33 34 43 64 33   64 61 52 62 66 80 41   53 66 52 50 63 80 37   40 37 42 58 50 57 49
    63 54 42 48 66 75 33   66 77 66 63 88 76 72   78 75 58 74 80 78 49   48 57 44 45 51 83 38
    85 85 71 71 77 74 55   82 82 39 59 64 78 39
"""

ATTITUDE_BAYES_FACTORS = {
    ("complaints",): 417938.6,
    ("complaints", "learning"): 207271.9,
    ("complaints", "learning", "advance"): 88041.54,
    ("complaints", "raises"): 77498.99,
    ("complaints", "privileges"): 75015.23,
    ("complaints", "advance"): 72759.76,
}
"""The six best subsets, against the intercept alone, by ``regressionBF`` of R's BayesFactor."""


def attitude() -> tuple[pd.DataFrame, pd.Series]:
    """Six answers of the clerks in 30 departments, and their overall rating of the supervisor.

    Percentages of favourable answers, from Chatterjee and Price (1977), as R's ``attitude``.
    """
    names = ["rating", "complaints", "privileges", "learning", "raises", "critical", "advance"]
    table = pd.DataFrame(np.array(_ATTITUDE.split(), dtype=float).reshape(-1, 7), columns=names)
    return table[names[1:]], table["rating"]
