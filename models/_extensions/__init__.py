"""Distributions and transforms that make the twins fast and numerically accurate."""
