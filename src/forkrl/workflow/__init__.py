"""What the Snakefile needs to know of a study."""
