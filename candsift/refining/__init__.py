"""The second look: clean a candidate's cube, and search its period, Ṗ and DM again."""
