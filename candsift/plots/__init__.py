"""Diagnostic plots of candidates, and the pages of sources."""
