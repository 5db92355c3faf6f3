"""Cross-validation of any model, by integration.

A unit is a row, or a group of rows. Its score is the ratio of two integrals: of the density with
the unit's rows, and without them. One of the two is a weighted sample, from which the other is
reached in the cheapest way that can be believed:

    reweight ─ integrate the unit's own effects out ─ move the points ─ integrate afresh

``scores.py`` does the first integral and the fresh ones, and ``reweighting.py`` all between them,
with ``effects.py`` and ``moving.py``. ``probes.py`` looks for mass where the sample has no points.
"""
