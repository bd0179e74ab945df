"""Inject simulated pulsars into a survey's candidates, to adapt a model and measure its recall."""
