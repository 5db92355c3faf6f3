"""Measure what one variable's density integrates to, at given values of its parents.

``tb.audit`` measures at draws of the prior, and the evidence at draws of the posterior. Both take a
``Conditional``, cut it down to a few members (``parts``), and integrate it: element by element
(``scalar``), or as a whole (``joint``).
"""
