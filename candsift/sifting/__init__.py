"""Turn scores into a ranked list: known pulsars, groups, RFI flags, sources and reasons."""
