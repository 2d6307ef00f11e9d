"""Loading an OpenSpiel game, and how it looks from outside."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sparring.envs.protocol import HIDES, EnvSpec, Group
from sparring.envs.spaces import Space
from sparring.envs.spiel import PREFIX
from sparring.errors import InputError, did_you_mean, not_installed

try:
    import pyspiel
except ModuleNotFoundError:
    raise not_installed("An OpenSpiel game", "open_spiel>=2") from None

type Game = pyspiel.Game
type State = pyspiel.State
type Parameters = dict[str, Any]
GameType = pyspiel.GameType


def load_game(env: str, env_args: Mapping[str, Any]) -> Game:
    return load_with_parameters(env, env_args)[0]


def load_with_parameters(env: str, env_args: Mapping[str, Any]) -> tuple[Game, Parameters]:
    """Parameters come in `env_args`, or in the name as OpenSpiel writes them: goofspiel(num_cards=4)."""
    text = env.removeprefix(PREFIX)
    if "python_" in text:
        importlib.import_module("open_spiel.python.games")  # registers the games that are written in Python
    kinds, name = {kind.short_name: kind for kind in pyspiel.registered_games()}, text.partition("(")[0]
    if name not in kinds:
        raise InputError(f'OpenSpiel has no game "{name}".{did_you_mean(name, kinds)}')
    known = kinds[name].parameter_specification
    try:
        parameters = {**pyspiel.game_parameters_from_string(text), **env_args}
        for key in parameters.keys() - {"name", *known}:
            hint = did_you_mean(key, known) or f" It takes: {', '.join(known) or 'none'}."
            raise InputError(f'The game {name} takes no argument "{key}".{hint}')
        for key in (key for key, default in known.items() if type(default) is float):
            if type(parameters.get(key)) is int:
                parameters[key] = float(parameters[key])
        game = from_parameters(parameters := {**parameters, "name": name})
    except (pyspiel.SpielError, TypeError, IndexError) as error:
        raise InputError(f"OpenSpiel cannot load {text}: {str(error).splitlines()[0]}") from None
    kind = game.get_type()
    if kind.dynamics == GameType.Dynamics.MEAN_FIELD:
        raise InputError(f"{name} is a mean-field game, which has a distribution in place of players.")
    if not (kind.provides_information_state_tensor or kind.provides_observation_tensor):
        raise InputError(f"{name} describes its states only as text, and a policy needs a tensor.")
    try:
        observation_size(game)
    except pyspiel.SpielError:
        raise InputError(f"{name} promises a tensor, but OpenSpiel does not implement it.") from None
    return game, parameters


def from_parameters(parameters: Parameters) -> Game:
    return pyspiel.load_game(parameters["name"], {k: v for k, v in parameters.items() if k != "name"})


def with_seed(parameters: Parameters, seed: int) -> Parameters:
    """With the seed for this game and any within it, if it samples its own chance events and has no seed.

    Apart from Hanabi's, a parameter called `seed` defines the task and not its chance events, as in deep_sea.
    """
    seeded = {
        key: with_seed(value, seed) if isinstance(value, dict) and "name" in value else value
        for key, value in parameters.items()
    }
    if parameters["name"] == "hanabi" and parameters.get("random_start_player"):
        return {"seed": seed} | seeded
    return {"rng_seed": seed} | seeded if parameters["name"] in _games_with_rng_seed() else seeded


@cache
def _games_with_rng_seed() -> set[str]:
    return {
        kind.short_name for kind in pyspiel.registered_games() if "rng_seed" in kind.parameter_specification
    }


def observer(game: Game) -> Callable[[State, int], list[float]]:
    """The information state, which holds all that a player has seen, or else the observation."""
    if game.get_type().provides_information_state_tensor:
        return lambda state, player: state.information_state_tensor(player)
    return lambda state, player: state.observation_tensor(player)


def observation_size(game: Game) -> int:
    if game.get_type().provides_information_state_tensor:
        return int(game.information_state_tensor_size())
    return int(game.observation_tensor_size())


def spec_of(game: Game, bounds: tuple[float, float] = (-math.inf, math.inf)) -> EnvSpec:
    kind, seats = game.get_type(), tuple(range(game.num_players()))
    agents = tuple(f"player_{seat}" for seat in seats)
    observation = Space.box(*bounds, (observation_size(game),))
    return EnvSpec(
        agents,
        (Group(seats, observation, Space.discrete(game.num_distinct_actions()), mask="info"),),
        teams=(agents,) if kind.utility == GameType.Utility.IDENTICAL else tuple((a,) for a in agents),
        negamax=len(seats) == 2
        and kind.utility == GameType.Utility.ZERO_SUM
        and kind.dynamics == GameType.Dynamics.SEQUENTIAL
        and kind.information == GameType.Information.PERFECT_INFORMATION,
        hidden_information=kind.information != GameType.Information.PERFECT_INFORMATION,
        perfect_information=kind.information == GameType.Information.PERFECT_INFORMATION,
        board=_board_of(game),
        plays_openings=True,
        unsearchable=_why_unsearchable(kind),
    )


def _board_of(game: Game) -> tuple[int, int, int] | None:
    if game.get_type().provides_information_state_tensor:
        return None
    match game.observation_tensor_shape():
        case [planes, _, _] if game.get_type().short_name == "hex":  # its shape has rows and columns swapped
            return planes, game.get_parameters()["num_rows"], game.get_parameters()["num_cols"]
        case [planes, height, width]:
            return planes, height, width
        case [planes, cells] if cells == game.num_distinct_actions() == math.isqrt(cells) ** 2:
            return planes, math.isqrt(cells), math.isqrt(cells)
    return None


def _why_unsearchable(kind: Any) -> str | None:
    if kind.dynamics != GameType.Dynamics.SEQUENTIAL:
        return "its players move at the same time, so each one's choice is hidden information."
    if kind.information != GameType.Information.PERFECT_INFORMATION:
        return HIDES
    if kind.chance_mode == GameType.ChanceMode.SAMPLED_STOCHASTIC:
        return "it draws its own chance events, and a copy of its state would reveal them."
    return None


def movers(state: State) -> list[int]:
    """The players who choose in a state that is neither final nor left to chance."""
    if not state.is_simultaneous_node():
        return [state.current_player()]
    return [player for player in range(state.num_players()) if state.legal_actions(player)]


def apply(state: State, chosen: Mapping[int, int]) -> None:
    """Play the action of each of the `movers`."""
    if state.is_simultaneous_node():
        state.apply_actions([chosen.get(p, pyspiel.INVALID_ACTION) for p in range(state.num_players())])
    else:
        state.apply_action(*chosen.values())
