"""Read labels: what their words mean, the files that hold them, and their candidates."""
