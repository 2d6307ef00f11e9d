"""The table of built-in names, and the way from any name to its algorithm."""

from sparring.imports import import_subclass
from sparring.policies.algorithms.alphazero import AlphaZero
from sparring.policies.algorithms.bandits import Bandit
from sparring.policies.algorithms.base import Algorithm
from sparring.policies.algorithms.cloning import BehaviourCloning
from sparring.policies.algorithms.policy_gradient import PolicyGradient
from sparring.policies.algorithms.q_learning import QLearning, SoftQ
from sparring.policies.algorithms.tabular import ModelBased, Sarsa, TabularQLearning

BUILT_IN = (
    PolicyGradient,
    QLearning,
    SoftQ,
    BehaviourCloning,
    TabularQLearning,
    Sarsa,
    ModelBased,
    Bandit,
    AlphaZero,
)
PRESETS: dict[str, Algorithm] = {name: kind.named(name) for kind in BUILT_IN for name in kind.presets}
"""With no algorithm named, the first that has all the given keys is used."""
FOR_GAMES = {"perfect": "soft-q-lambda", "hidden": "mmd"}
"""What is used instead in self-play, by the kind of game."""


def algorithm_named(name: str) -> Algorithm:
    """A preset, or the user's class with its defaults."""
    return PRESETS.get(name) or import_subclass(name, Algorithm, "algorithm").named(name)  # type: ignore[type-abstract]
