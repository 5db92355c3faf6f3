"""Marginal likelihoods of any PyMC model, and what they say together."""
