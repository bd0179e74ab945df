"""Ranked lists and lists of sources: reading, writing, joining and filtering them."""
