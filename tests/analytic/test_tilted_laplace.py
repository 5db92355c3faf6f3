import mpmath as mp
import numpy as np
import pytest

from twinbayes.analytic._regression.tilted_laplace import TiltedLaplace

# (precision, shift) at scale 1: from a column that says nothing, to one a million sds from zero.
TILTS = [(0, 0), (1e-12, 0.5), (1e-5, -0.2), (5e-3, 0.1), (1, 0), (1, 3), (4, -30), (1e4, 1e8)]


def side_integral(precision, slope, power=0, start=0):
    """∫ x^power exp(−precision x²/2 − slope x) from ``start`` up."""
    precision = mp.mpf(precision) or mp.mpf("1e-20")
    root, edge = mp.sqrt(precision), mp.exp(-precision * start**2 / 2 - slope * start)
    mass = mp.sqrt(2 * mp.pi) / root * mp.exp(slope**2 / precision / 2)
    mass *= mp.ncdf(-slope / root - root * start)
    first = (edge - slope * mass) / precision
    return [mass, first, (start * edge + mass - slope * first) / precision][power]


@pytest.mark.parametrize(("precision", "shift"), TILTS)
def test_matches_mpmath(precision, shift):
    tilted = TiltedLaplace(np.array([float(precision)]), np.array([float(shift)]), np.ones(1))
    with mp.workdps(120):
        up, down = 1 - mp.mpf(shift), 1 + mp.mpf(shift)
        total, first, second = (
            side_integral(precision, up, k) + (-1) ** k * side_integral(precision, down, k)
            for k in range(3)
        )
        sd = float(mp.sqrt(second / total - (first / total) ** 2))
        assert tilted.mean()[0] == pytest.approx(float(first / total), abs=1e-9 * sd)
        assert tilted.std()[0] == pytest.approx(sd, rel=1e-9)
        for q in (1e-9, 0.01, 0.4, 0.9):
            w = mp.mpf(tilted.ppf(q)[0])
            beyond = side_integral(precision, up if w > 0 else down, start=abs(w)) / total
            assert float(1 - beyond if w > 0 else beyond) == pytest.approx(q, rel=1e-6)
            assert tilted.cdf(float(w))[0] == pytest.approx(q, rel=1e-6)
            log_density = -precision * w**2 / 2 + shift * w - abs(w) - mp.log(total)
            assert tilted.logpdf(float(w))[0] == pytest.approx(float(log_density), abs=1e-8)


def test_ends():
    tilted = TiltedLaplace(np.array([0, 1, 1.0]), np.array([0, 50, -50.0]), np.ones(3))
    assert tilted.ppf([[0], [1]]).tolist() == [[-np.inf] * 3, [np.inf] * 3]
    assert tilted.cdf([[-np.inf], [np.inf]]).tolist() == [[0] * 3, [1] * 3]
