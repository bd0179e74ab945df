"""Repeat the two feature-selection papers' experiments for `candsift study`, and report them."""
