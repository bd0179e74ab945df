"""Labels: what their words mean, their files, and how they attach to candidates."""
