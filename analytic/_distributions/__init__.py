"""Distributions that SciPy lacks, or whose digits it loses at extreme parameters."""
