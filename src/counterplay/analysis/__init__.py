"""Measures of a policy, independent of the solver that made it."""
