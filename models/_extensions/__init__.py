"""Distributions and transforms that make the twins fast and keep their digits."""
