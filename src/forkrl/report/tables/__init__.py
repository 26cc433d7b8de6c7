"""What goes into each of a study's tables."""
