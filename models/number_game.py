"""The number game: which set of numbers were these examples drawn from?"""

import numpy as np
import pymc as pm

from twinbayes.values import Array


def plain(examples: np.ndarray, members: np.ndarray, prior: np.ndarray) -> pm.Model:
    """h ~ Categorical(prior), and each example is uniform on the x where ``members[h, x]``."""
    coords = {
        "hypothesis": range(members.shape[0]),
        "number": range(members.shape[1]),
        "example": range(len(examples)),
    }
    with pm.Model(coords=coords) as model:
        sizes = members.sum(axis=1, keepdims=True)
        chances = pm.Data("chances", members / sizes, dims=("hypothesis", "number"))
        # A chain that starts on an impossible hypothesis can stay there.
        possible = members[:, examples].all(axis=1)
        h = pm.Categorical("h", p=prior, initval=np.argmax(prior * possible))
        pm.Categorical("examples", p=chances[h], observed=examples, dims="example")
    return model


def build(prior: Array, members: Array, examples: Array) -> pm.Model:
    """h ~ Categorical(prior), and each example is uniform on the x where ``members[h, x]``."""
    with pm.Model() as model:
        h = pm.Categorical("h", pm.Data("prior", np.asarray(prior, dtype=float)))
        sets = pm.Data("members", np.asarray(members, dtype=float))
        chances = sets / sets.sum(axis=1, keepdims=True)
        seen = pm.Data("seen", np.asarray(examples, dtype=np.int64))
        pm.Categorical("examples", chances[h], observed=seen)
    return model
