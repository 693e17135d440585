"""Solve multi-agent games, with honest evidence of how exploitable the result is."""

from counterplay.core.errors import CounterplayError, Notice
from counterplay.core.rules import CHANCE, END, JOINT, Rules

__all__ = ["CHANCE", "END", "JOINT", "CounterplayError", "Notice", "Rules"]
