"""Read and write tables, and find the files that their rows name. A table is a polars DataFrame."""

from candsift.tables.files import read_table, write_table

__all__ = ["read_table", "write_table"]
