"""Solvers for the leading singular vectors, and the rules for when to stop."""
