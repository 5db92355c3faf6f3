"""Normalised densities that can be drawn from, and how they are fitted to a target.

The outer coordinates come from a ``FlowMixture`` of flows. The others, if there are any, come from
a ``ConditionalProposal`` given those.
"""
