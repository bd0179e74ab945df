"""Diagnostic plots of candidates."""
