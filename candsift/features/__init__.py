"""Compute a candidate's features: the numbers by which a model scores it.

`registry` names every feature, and `driver.measure` computes them from a `Candidate`.
docs/features.md gives their definitions.
"""
