"""Fit a classifier to labelled candidates with scikit-learn, and convert it to a model."""
