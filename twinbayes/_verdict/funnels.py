"""Find centred hierarchies in a model's graph: effects whose scale is itself a free variable.

Where the data say little of each effect, the posterior is then a funnel, whose neck NUTS cannot
enter (Betancourt and Girolami 2015). An effect is listed only if we know a form that is not
centred and has the same posterior.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pymc as pm


class Funnel(NamedTuple):
    """Two free variables, and how to write the ``effect`` in terms of a free ``z``.

    The ``formula`` is NumPy's, in the parameters of the effect's own distribution, and ``z`` is the
    prior that z takes.
    """

    effect: str
    scale: str
    formula: str
    z: str
    note: str = ""


class _Form(NamedTuple):
    """``scale`` is the parameter that z is multiplied by."""

    scale: Any
    formula: str
    z: str
    note: str = ""


def find_funnels(model: "pm.Model") -> list[Funnel]:
    """Also through any function of the scale, such as exp(log_scale)."""
    from pytensor.graph.traversal import ancestors

    from twinbayes._runtime.pymc_internals import _default_transform

    found = []
    for effect in model.free_RVs:
        # A transform of the user's, such as an order, is a constraint that z would not keep.
        usual = _default_transform(effect.owner.op, effect)
        if type(model.rvs_to_transforms[effect]) is type(usual) and (form := _form(effect)):
            parents = set(ancestors([form.scale], blockers=model.free_RVs))
            found += [
                Funnel(effect.name, rv.name, *form[1:]) for rv in model.free_RVs if rv in parents
            ]
    return found


def _form(rv: Any) -> _Form | None:
    import pymc as pm

    from twinbayes._runtime.pymc_internals import AutoRegressiveRV, RandomWalkRV

    op, inputs = rv.owner.op, rv.owner.inputs
    if isinstance(op, RandomWalkRV):
        if (step := _form(inputs[1])) is None or not step.formula.startswith("mean + "):
            return None
        steps, time = step.formula.replace("mean", "drift"), ", axis=-2" * (op.ndim_supp > 1)
        time = time or ", axis=-1" * (rv.ndim > 1)
        formula = f"cumsum(concatenate([start, {steps}]{time}){time})"
        note = "the cumulative sum of its steps from a start that keeps its own prior"
        return _Form(step.scale, formula, step.z, ", ".join(filter(None, [note, step.note])))
    if isinstance(op, AutoRegressiveRV):
        formula = "constant + " * op.constant_term + "dot(rho, previous) + scale * z"
        note = "step by step, from first values that keep their own prior"
        return _Form(inputs[1], formula, "Normal(0, 1)", note)
    cholesky = "where chol is the Cholesky factor of its {}"
    forms = {
        pm.Normal: ("mean + scale * z", "Normal(0, 1)"),
        pm.StudentT: ("mean + scale * z", "StudentT(nu, mu=0, sigma=1)"),
        pm.Cauchy: ("mean + scale * z", "Cauchy(0, 1)"),
        pm.Laplace: ("mean + scale * z", "Laplace(0, 1)"),
        pm.Logistic: ("mean + scale * z", "Logistic(0, 1)"),
        pm.LogNormal: ("exp(mean + scale * z)", "Normal(0, 1)"),
        pm.HalfNormal: ("scale * z", "HalfNormal(1)"),
        pm.MvNormal: ("mean + z @ chol.T", "Normal(0, 1)", cholesky.format("covariance")),
        pm.MvStudentT: (
            "mean + z @ chol.T",
            "MvStudentT(nu, mu=0, scale=eye(k))",
            cholesky.format("k × k scale"),
        ),
    }
    for family, form in forms.items():
        if isinstance(op, family):  # in each of these the scale is the last parameter
            return _Form(op.dist_params(rv.owner)[-1], *form)
    if isinstance(op, pm.ZeroSumNormal):
        z = f"ZeroSumNormal(1, n_zerosum_axes={op.ndim_supp})"
        return _Form(op.dist_params(rv.owner)[0], "scale * z", z)
    return None
