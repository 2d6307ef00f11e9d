"""What an environment declares in its `metadata`: teams, negamax, hidden information and symmetries."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import getitem
from typing import Any

import numpy as np

from sparring.envs.adapters.copy import ApiViolation, layers, only_asserts
from sparring.envs.protocol import HIDES, MASK_KEY, EnvSpec, Group, Symmetry
from sparring.envs.spaces import ActionLayout, ObservationLayout, Path, Space
from sparring.errors import InputError, did_you_mean

HIDDEN = "hidden_information"
KEYS = ("teams", "negamax", HIDDEN, "symmetries", MASK_KEY)
NEGAMAX_WITH_SECRETS = ApiViolation(
    f'metadata["negamax"] has no effect, since "{HIDDEN}" is declared too.', "Remove whichever is untrue."
)


def _turn_board(board: np.ndarray, quarters: int, mirrored: bool) -> np.ndarray:
    return np.rot90(np.fliplr(board) if mirrored else board, quarters)


_SQUARE = [partial(_turn_board, quarters=q, mirrored=m) for m in (False, True) for q in range(4)][1:]
_ON_BEHALF_OF: dict[str, dict[str, Any]] = {
    "pettingzoo.classic.connect_four.connect_four": {
        "negamax": True,
        "symmetries": [(np.fliplr, range(6, -1, -1))],
    },
    "pettingzoo.classic.tictactoe.tictactoe": {
        "negamax": True,
        "symmetries": [(turn, turn(np.arange(9).reshape(3, 3)).ravel()) for turn in _SQUARE],
    },
}
_CLASSICS_THAT_HIDE = dict.fromkeys(["chess", "connect_four", "go", "tictactoe"], False) | dict.fromkeys(
    ["hanabi", "rlcard_envs", "rps"], True
)


def declarations(env: Any) -> Mapping[str, Any]:
    return {**_ON_BEHALF_OF.get(_module_of_rules(env), {}), **(getattr(env, "metadata", None) or {})}


def is_an_original_board(env: Any) -> bool:
    """PettingZoo's connect four or tic-tac-toe, with no wrapper that could change the game."""
    return _module_of_rules(env) in _ON_BEHALF_OF and not declarations(env).get(HIDDEN)


def _module_of_rules(env: Any) -> str:
    while only_asserts(env) or type(env).__name__ == "TerminateIllegalWrapper":
        env = env.env
    return type(env).__module__


def hides_information(env: Any) -> bool | None:
    """As its outermost layer that says so has it, or as is known of PettingZoo's games. None if none does."""
    declared = [getattr(layer, "metadata", None) or {} for layer in layers(env)]
    hides = [bool(each[HIDDEN]) for each in declared if each.get(HIDDEN) is not None]
    hides += [False for each in declared if each.get("negamax")]
    package, _, game = type(layers(env)[-1]).__module__.rpartition(".")[0].rpartition(".")
    if package == "pettingzoo.classic" and game in _CLASSICS_THAT_HIDE:
        hides.append(_CLASSICS_THAT_HIDE[game])
    return next(iter(hides), None)


def why_unsearchable(env: Any) -> str | None:
    """Of an AEC environment, as far as can be told without playing it."""
    if type(layers(env)[-1]).__name__ == "parallel_to_aec_wrapper":
        return "its agents move at the same time, and a copy of its state would reveal their choices."
    return HIDES if hides_information(env) else None


def apply_declarations(spec: EnvSpec, declared: Mapping[str, Any]) -> EnvSpec:
    for key in declared.keys() - set(KEYS):
        for meant in difflib.get_close_matches(str(key).lower(), KEYS, n=1, cutoff=0.75):
            if meant not in declared:
                ApiViolation(f'metadata["{key}"] has no effect.', f'Did you mean "{meant}"?').warn()
    negamax, teams = bool(declared.get("negamax")), declared.get("teams")
    if negamax and declared.get(HIDDEN):
        NEGAMAX_WITH_SECRETS.warn()
        negamax = False
    if negamax and len(spec.agents) != 2:
        raise InputError(f'metadata["negamax"] needs two agents, but there are {len(spec.agents)}.')
    pairs = declared.get("symmetries") or ()
    if pairs and len(spec.groups) > 1:
        raise InputError('metadata["symmetries"] needs all agents to have the same spaces.')
    return replace(
        spec,
        teams=_teams(teams, spec.agents) if teams else None,
        negamax=negamax,
        hidden_information=bool(declared.get(HIDDEN)),
        symmetries=tuple(_symmetry(pair, spec.groups[0]) for pair in pairs),
    )


def _teams(declared: Any, agents: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    lists = declared.values() if isinstance(declared, Mapping) else declared
    if not isinstance(declared, Mapping | list | tuple) or not all(
        isinstance(t, list | tuple) for t in lists
    ):
        raise InputError('metadata["teams"] must be a list of lists of agents.')
    teams = tuple(tuple(map(str, team)) for team in lists)
    members = [agent for team in teams for agent in team]
    for agent in members:
        if agent not in agents:
            raise InputError(
                f'metadata["teams"] names "{agent}", which is no agent.{did_you_mean(agent, agents)}'
            )
        if members.count(agent) > 1:
            raise InputError(f'metadata["teams"] names "{agent}" twice.')
    return teams


def _symmetry(pair: Any, group: Group) -> Symmetry:
    if not (isinstance(pair, list | tuple) and len(pair) == 2 and callable(pair[0])):
        raise InputError(
            'metadata["symmetries"] must be a list of (function of an observation, order of actions).'
        )
    actions = tuple(map(int, pair[1]))
    if group.action.kind != "Discrete" or sorted(actions) != list(
        range(ActionLayout(group.action).mask_width)
    ):
        raise InputError(
            f"A symmetry must list each action of a Discrete space once, from 0; got {list(actions)}."
        )
    return Symmetry(_row_order(pair[0], group.observation), actions)


def _row_order(rearrange: Callable[[Any], Any], space: Space) -> tuple[int, ...]:
    """Show the function an observation whose entries are their own places in a row, and see where they go."""
    layout = ObservationLayout(space)
    float_width = layout.float_dtype.itemsize if layout.bytes else 1
    places: dict[Path, np.ndarray] = {}
    for slot in layout.slots:
        entries = np.arange(slot.span.start, slot.span.stop).reshape(slot.leaf.shape)
        places[slot.path] = float_width * layout.floats + entries if slot.is_bytes else float_width * entries

    def nest(part: Space, path: Path) -> Any:
        if not part.nested:
            return places[path].copy()
        values = {key: nest(inner, (*path, key)) for key, inner in zip(part.keys, part.parts, strict=True)}
        return values if part.kind == "Dict" else tuple(values.values())

    lone = len(places) == 1
    moved = rearrange(places[layout.slots[0].path].copy() if lone else nest(space, ()))
    pieces = []
    for slot in sorted(layout.slots, key=lambda slot: slot.is_bytes):
        entries = np.ravel(moved if lone else reduce(getitem, slot.path, moved))
        pieces.append((entries[:, None] + np.arange(1 if slot.is_bytes else float_width)).ravel())
    order = np.concatenate(pieces)
    if not np.array_equal(np.sort(order), np.arange(layout.width)):
        raise InputError("A symmetry's function may only move an observation's entries, not change them.")
    return tuple(order.astype(int).tolist())
