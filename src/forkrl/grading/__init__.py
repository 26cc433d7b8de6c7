"""Graders, and the chain of questions that turns their answers into a grade."""
