"""Read, write, join and filter ranked lists and lists of sources."""
