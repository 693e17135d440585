"""Solvers of payoff tables."""
