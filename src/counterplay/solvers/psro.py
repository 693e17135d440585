"""The PSRO loop: respond to a mixture of known policies, add the responses, and solve for a new mixture."""

from dataclasses import dataclass

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.solver import Halt, Measurement, Solver, State
from counterplay.exact import sequence_form
from counterplay.meta.solvers import MetaSolver, marginals, nash
from counterplay.solvers.job import Job


@dataclass(frozen=True)
class DoSettings:
    """There is nothing to set."""


class Psro(Solver):
    """With exact responses and the Nash meta-solver, this is the classic double oracle."""

    def __init__(self, job: Job, settings: DoSettings, meta_solver: MetaSolver = nash) -> None:
        self.job, self.tree, self.meta_solver = job, job.tree, meta_solver
        self.own = [np.r_[player, self.tree.sequences_of(player)] for player in range(2)]
        uniform = sequence_form.uniform_plan(self.tree)
        self.members = [uniform[own][None] for own in self.own]  # [player][member, own sequence]
        self.payoffs = (
            sequence_form.appraise(self.tree, uniform).values.reshape(2, 1, 1)
            - self.tree.offsets[:, None, None]
        )
        self.joint = np.ones((1, 1))

    def _mixture(self) -> Floats:
        plan = np.zeros(self.tree.sequences)
        for own, members, weights in zip(self.own, self.members, marginals(self.joint), strict=True):
            plan[own] = np.einsum("m,ms->s", weights[weights > 0], members[weights > 0])
        return plan

    def step(self, limit: int, halt: Halt) -> Measurement | None:
        tree = self.tree
        response = sequence_form.best_response(tree, sequence_form.appraise(tree, self._mixture()).worth)
        earned = sequence_form.gradient(tree, response.astype(np.float64))
        self.finished = True
        for player in range(2):
            new = response[self.own[player]]
            if (self.members[player] == new).all(axis=1).any():
                continue
            self.finished = False
            other = 1 - player
            theirs = np.einsum("ms,s->m", self.members[other], earned[self.own[other]])
            row = np.stack([self.payoffs[:, 0, 0].sum() - theirs, theirs][:: 1 - 2 * player])
            self.members[player] = np.vstack([self.members[player], new])
            self.payoffs = np.concatenate([self.payoffs, np.expand_dims(row, 1 + player)], axis=1 + player)
        self.joint = self.meta_solver(self.payoffs)
        self.iterations += 1
        return self.measure()

    def measure(self) -> Measurement:
        return self.job.measure(self._mixture(), policies=sum(map(len, self.members)))

    def state(self) -> State:
        members = {str(player): members for player, members in enumerate(self.members)}
        return {
            "iterations": self.iterations,
            "finished": self.finished,
            "members": members,
            "payoffs": self.payoffs,
            "joint": self.joint,
        }

    def restore(self, state: State) -> None:
        vars(self).update(state | {"members": [state["members"][str(player)] for player in range(2)]})
