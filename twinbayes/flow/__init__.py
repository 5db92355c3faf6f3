"""Importance proposals fitted to a log density. They know nothing of PyMC or of chains."""
