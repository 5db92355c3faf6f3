"""Integration that knows no model: Sobol points, quadrature, modes, and marginals from weights."""
