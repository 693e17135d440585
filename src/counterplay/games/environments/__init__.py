"""Environments that play one episode at a time, as simulators: PettingZoo's, and a user's own class."""

from collections.abc import Callable
from functools import partial
from typing import Any

from counterplay.core.simulator import Simulator
from counterplay.games.environments.batch import EnvironmentBatch, is_environment
from counterplay.games.environments.copying import copies_of
from counterplay.games.environments.pettingzoo_loading import pettingzoo_factory
from counterplay.simulation.workers import Spread

__all__ = ["copies_of", "environment_simulator", "is_environment", "pettingzoo_factory"]


def environment_simulator(factory: Callable[[], Any], workers: int | None) -> Simulator:
    """`workers` counts this process. With None, other cores are used once play proves slow enough."""
    return Spread(partial(EnvironmentBatch, factory), workers)
