"""Small tables for the command line's tests, and what a command printed."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def column(self, statistic, variable):
        return [row[statistic] for row in self.json["posterior"] if row["variable"] == variable]


def houses(rows):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        rng.normal([1500, 3, 0], [400, 1, 9], (rows, 3)), columns=["area", "rooms", "age"]
    )
    return frame.assign(price=frame @ [0.1, 20, 0] + rng.normal(50, 5, rows))


def trial(rows=60):
    rng = np.random.default_rng(2)
    arm, site = np.resize(["placebo", "drug"], rows), np.resize(["Oslo", "Bergen", "Tromsø"], rows)
    age, before = rng.normal(50, 10, rows).round(), rng.normal(10, 2, rows).round(2)
    score = (before + 0.05 * age + 1.5 * (arm == "drug") + rng.normal(size=rows)).round(2)
    cured = np.where(rng.logistic(size=rows) + (arm == "drug") > 0.5, "yes", "no")
    columns = {"arm": arm, "site": site, "age": age, "before": before, "score": score}
    return pd.DataFrame(columns | {"cured": cured})
