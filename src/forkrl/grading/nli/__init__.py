"""A grader built on an entailment model, which needs no server or key."""

from forkrl.grading.nli.grader import NliGrader

__all__ = ["NliGrader"]
