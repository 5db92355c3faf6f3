"""Three lines for each discrepancy, which set what PyMC gives (``got``) beside what is ``right``.

They use nothing of twinbayes. The right value is SciPy's, or a closed form.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
from scipy import stats

_RING = "W = np.array([[0, 1, 0, 1], [1, 0, 1, 0]] * 2); L = 2 * np.eye(4) - W"

# For each distribution: what is wrong, and the lines that show it.
REPRODUCTIONS: dict[str, dict[str, tuple[str, str, str]]] = {
    "CAR": {
        "Its density lacks a constant, which shifts an evidence but no posterior.": (
            f"{_RING}; Q = 2 * (L + W / 2)",
            "got = np.exp(pm.logp(pm.CAR.dist(np.zeros(4), W, 0.5, 2), np.zeros(4)).eval())",
            "right = stats.multivariate_normal(cov=np.linalg.inv(Q)).pdf(np.zeros(4))",
        ),
        "Its generator does not have the variance of its density.": (
            f"{_RING}; Q = 2 * (L + W / 2)",
            "got = pm.draw(pm.CAR.dist(np.zeros(4), W, 0.5, 2, size=5000), random_seed=1).var()",
            "right = np.linalg.inv(Q)[0, 0]",
        ),
    },
    "ICAR": {
        "Its density lacks a factor that depends on sigma, which shifts sigma's posterior.": (
            f"{_RING}; Q = L / 100**2 + 1 / (0.001 * 4) ** 2",
            "got = np.exp(pm.logp(pm.ICAR.dist(W, sigma=100), np.zeros(4)).eval())",
            "right = np.sqrt(np.linalg.det(Q / (2 * np.pi)))",
        ),
    },
    "ExGaussian": {
        "For nu up to sigma / 20 its density is that of the normal part alone.": (
            "x, nu = 3.0, 0.04",
            "got = np.exp(pm.logp(pm.ExGaussian.dist(mu=0, sigma=1, nu=nu), x).eval())",
            "right = stats.exponnorm.pdf(x, nu)",
        ),
    },
    "SkewStudentT": {
        "Its log density cancels to −∞ in a heavy tail that its generator reaches.": (
            "a, b, x = 0.2, 100, -1e10; r = np.sqrt(a + b + x**2); t = (a + b) / (r * (r - x))",
            "got = pm.logp(pm.SkewStudentT.dist(a=a, b=b, mu=0, sigma=1), x).eval()",
            "right = stats.beta.logpdf(t / 2, a, b) + np.log((a + b) / (2 * r**3))",
        ),
    },
    "Truncated": {
        "Its generator fails where the CDF at the lower bound rounds to 1.": (
            "tail = pm.Truncated.dist(pm.Exponential.dist(1), lower=40, size=5000)",
            "got = np.median(pm.draw(tail, random_seed=1)) - 40",
            "right = np.log(2)",
        ),
    },
    "TruncatedNormal": {
        "With a shape and only one bound, its quantile function is NaN.": (
            "halves = pm.TruncatedNormal.dist(0, 1, lower=0, shape=3)",
            "got = pm.icdf(halves, 0.5).eval()[0]",
            "right = stats.halfnorm.ppf(0.5)",
        ),
    },
}


def reproduce(lines: tuple[str, ...]) -> tuple[float, float]:
    """Run the lines, uncompiled, for ``got`` and ``right``."""
    names: dict[str, Any] = {"np": np, "pm": pm, "stats": stats}
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        exec("\n".join(lines), names)
    return np.asarray(names["got"]).item(), np.asarray(names["right"]).item()
