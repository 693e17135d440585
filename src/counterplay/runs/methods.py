"""The table of methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from counterplay.core.errors import SettingError, unknown
from counterplay.core.solver import Solver
from counterplay.exact.tree import Tree
from counterplay.solvers import auto, double_oracle, linear_programme, psro, tabular
from counterplay.solvers.job import Job


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    settings: type
    start: Callable[[Job, Any], Solver]
    needs_constant_sum: bool = False  # And two players.

    def check(self, tree: Tree) -> None:
        tree.require_perfect_recall()
        if self.needs_constant_sum and (fault := tree.constant_sum_fault()):
            raise SettingError(
                f"The method {self.name} needs a two-player constant-sum game, and {fault}. "
                f"Methods that work on it: {', '.join(methods_for(tree))}."
            )


def _regret(name: str, summary: str) -> Method:
    return Method(name, summary, tabular.RegretSettings, partial(tabular.RegretMinimisation, rule=name))


def _double_oracle(name: str, summary: str, settings: type) -> Method:
    return Method(name, summary, settings, double_oracle.DoubleOracle, needs_constant_sum=True)


METHODS = {
    method.name: method
    for method in (
        Method("auto", "Chooses and switches by measured progress.", auto.AutoSettings, auto.auto),
        Method(
            "lp",
            "The sequence-form linear programme.",
            linear_programme.LinearProgrammeSettings,
            linear_programme.LinearProgramme,
            needs_constant_sum=True,
        ),
        _regret("cfr", "Counterfactual regret minimisation."),
        _regret("cfr+", "CFR with clipped regrets and a linear average."),
        _regret("linear-cfr", "CFR with iteration t weighted by t."),
        _regret("dcfr", "Discounted CFR."),
        _regret("dcfr+", "Discounted CFR with clipped regrets."),
        _regret("pcfr+", "Predictive CFR+."),
        _regret("pdcfr+", "Predictive discounted CFR+."),
        Method(
            "mccfr",
            "Monte Carlo CFR, by external or outcome sampling.",
            tabular.SamplingSettings,
            tabular.MonteCarlo,
        ),
        Method("xfp", "Extensive-form fictitious play.", tabular.CheckSettings, tabular.FictitiousPlay),
        Method(
            "do",
            "Classic double oracle over whole strategies.",
            psro.DoSettings,
            psro.Psro,
            needs_constant_sum=True,
        ),
        _double_oracle(
            "xodo", "Double oracle that responds after every iteration.", double_oracle.XodoSettings
        ),
        _double_oracle(
            "xdo", "Double oracle that solves each restricted game to a threshold.", double_oracle.XdoSettings
        ),
        _double_oracle("pdo", "Double oracle that responds periodically.", double_oracle.PdoSettings),
        _double_oracle(
            "adado", "Double oracle whose period adapts to the restricted game.", double_oracle.AdadoSettings
        ),
    )
}


def find_method(name: str) -> Method:
    if (tidy := name.strip().lower().replace("_", "-")) not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[tidy]


def methods_for(tree: Tree) -> list[str]:
    if not tree.perfect_recall:
        return []
    return [
        name
        for name, method in METHODS.items()
        if tree.two_player_constant_sum or not method.needs_constant_sum
    ]
