"""Solve multi-agent games, with honest evidence of how exploitable the result is."""

import importlib
from typing import TYPE_CHECKING, Any

from counterplay.core.errors import CounterplayError, Notice
from counterplay.core.policy import Policy, Profile, View
from counterplay.core.results import Evaluation, Info, Result
from counterplay.core.rules import CHANCE, END, JOINT, Rules
from counterplay.core.simulator import Frame, Seat, Simulator, Views

if TYPE_CHECKING:
    from counterplay.experiments.reproducing import reproduce
    from counterplay.runs.inspecting import catalogue, evaluate, export, info, load_policy
    from counterplay.runs.solving import resume, solve

__all__ = [
    "CHANCE",
    "END",
    "JOINT",
    "CounterplayError",
    "Evaluation",
    "Frame",
    "Info",
    "Notice",
    "Policy",
    "Profile",
    "Result",
    "Rules",
    "Seat",
    "Simulator",
    "View",
    "Views",
    "catalogue",
    "evaluate",
    "export",
    "info",
    "load_policy",
    "reproduce",
    "resume",
    "solve",
]


def __getattr__(name: str) -> Any:
    """The functions load Numba, so they are imported on first use."""
    if name not in __all__:
        raise AttributeError(f"module 'counterplay' has no attribute {name!r}")
    modules = {"solve": "runs.solving", "resume": "runs.solving", "reproduce": "experiments.reproducing"}
    return getattr(importlib.import_module(f"counterplay.{modules.get(name, 'runs.inspecting')}"), name)


def __dir__() -> list[str]:
    return list(__all__)
