"""Parquet tables: their schemas, where they lie, and how they are written and read."""
