"""Rubric rewards that count precision as well as recall."""
