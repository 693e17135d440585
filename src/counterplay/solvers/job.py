"""What every method on a tree is given."""

from typing import NamedTuple

from counterplay.core.arrays import Floats
from counterplay.core.solver import Measurement
from counterplay.exact import sequence_form
from counterplay.exact.tree import Tree


class Job(NamedTuple):
    tree: Tree
    seed: int = 0
    workers: int | None = None  # None: every core

    def measure(self, plan: Floats, **metrics: float) -> Measurement:
        return Measurement(plan, sequence_form.appraise(self.tree, plan).nash_conv, metrics)
