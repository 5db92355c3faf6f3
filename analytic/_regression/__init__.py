"""Solvers for linear models under priors that are not conjugate."""
