"""The two papers' experiments, which `candsift study` repeats, and their report."""
