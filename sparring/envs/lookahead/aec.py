"""A PettingZoo AEC environment as a simulator. A root is the live environment, with its wrappers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from sparring.envs.adapters.aec import AECCopy
from sparring.envs.adapters.copy import Agent, Turn
from sparring.envs.adapters.declarations import HIDDEN, declarations, hides_information, why_unsearchable
from sparring.envs.adapters.masks import MaskAttribute, MaskReader, looks_for_masks
from sparring.envs.adapters.rows import describe_space
from sparring.envs.lookahead import outside
from sparring.envs.lookahead.copying import CopyError, copied, fingerprint, reachable
from sparring.envs.lookahead.generators import Generators, global_generators
from sparring.envs.lookahead.objects import LONGEST_PLAYOUT, ObjectSimulator, Step
from sparring.envs.lookahead.simulator import OVER
from sparring.envs.lookahead.visibility import doubt_about
from sparring.envs.spaces import ActionLayout
from sparring.errors import InputError

TRIALS, TRIAL_MOVES = 4, 4
REFUSAL = "Search cannot play this environment:"
SHARES_STATE = (
    f"{REFUSAL} its copies share state with the original, so that a move in one changes the other. Keep all "
    "of a game in the instance, and none in its class, in globals or out of its __deepcopy__."
)
_FOUND_OPEN: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""By id: the environments that do not say whether they hide anything, and were seen not to."""


class Position(NamedTuple):
    game: AECCopy
    mover: int
    observation: Any
    legal: list[int]


class AECSimulator(ObjectSimulator):
    """The copies draw from the original's generators, which are seeded afresh for the search and then put
    back. A move that draws from one is a chance event, whose outcomes are told apart by the whole state.
    """

    def __init__(self, env: Any) -> None:
        if reason := why_unsearchable(env):
            raise InputError(f"{REFUSAL} {reason}")
        if not getattr(env, "agents", None):
            raise InputError("The environment has no game in progress. Reset it first.")
        ids, game = list(getattr(env, "possible_agents", None) or env.agents), AECCopy(env)
        self._ids, self._seats = ids, {agent: seat for seat, agent in enumerate(ids)}
        self.agents, self.zero_sum = tuple(map(str, ids)), bool(declarations(env).get("negamax"))
        spaces = [describe_space(game.spaces(agent)[1], f'action space of agent "{agent}"') for agent in ids]
        if odd := next((space for space in spaces if space.kind != "Discrete"), None):
            raise InputError(f"{REFUSAL} it needs Discrete actions, and not {odd}.")
        self._may_hide = hides_information(env) is None and id(env) not in _FOUND_OPEN
        self._looks_for_masks = looks_for_masks(env)
        self._layouts = [ActionLayout(space) for space in spaces]
        self.actions = max(layout.mask_width for layout in self._layouts)
        self._readers: list[MaskReader] = []

    @contextmanager
    def opened(self, roots: Sequence[Any], slots: int, rng: np.random.Generator) -> Iterator[None]:
        places = outside.places_of(reachable(roots))
        beyond = list(map(outside.value_at, places))
        self._generators = Generators(
            [*reachable([*roots, *beyond], within_spaces=True), *global_generators()]
        )
        undo, self.rng, self._readers = outside.undoing(roots, places), rng, []
        with self._generators.borrowed():
            before: int | None = _look_of(roots)
            try:
                positions = [self._resume(root) for root in roots]
                self._draws_unseen = False
                self._try(positions[0], places)
                if self._may_hide:
                    self._refuse_secrets(positions[0])
                    _FOUND_OPEN[id(roots[0])], self._may_hide = roots[0], False
                self.rng = rng
                self._generators.reseed(rng)
                self._marks = self._generators.marks()
                with super().opened(positions, slots, rng):
                    yield
            except _SharedStateError:
                before = None
            finally:
                if before != _look_of(roots):
                    undo()
                    raise InputError(SHARES_STATE) from None

    def _try(self, root: Position, places: list[outside.Place]) -> None:
        """The same moves, with the same seeds, must lead all copies to the same."""
        beyond, seed, results = fingerprint(map(outside.value_at, places)), self.rng.integers(2**63), []
        for _ in range(TRIALS):
            self._generators.reseed(rng := np.random.default_rng(seed))
            position, rewards = self._walk(root, TRIAL_MOVES, rng)
            results.append(fingerprint([position.game.env, position.observation, rewards]))
        if len(set(results)) > 1:
            if beyond != fingerprint(map(outside.value_at, places)):
                raise _SharedStateError
            self._draws_unseen = True  # as from the operating system

    def _refuse_secrets(self, root: Position) -> None:
        def start(seed: int) -> Position:
            game = self._copy(root.game, self.rng)[0]
            return self._position(game, game.reset(seed))

        # With a generator of its own, so that the search is the same whether or not this is known already.
        self.rng = np.random.default_rng(0)
        self._generators.reseed(self.rng)
        if doubt := doubt_about(start, lambda at, action: self.play(at, action, 0.0).position, self.rng):
            raise InputError(
                f"{REFUSAL} it may have hidden information, since {doubt}. If it has none, put "
                f'"negamax": True in its metadata (for two agents, zero sum), or else "{HIDDEN}": False.'
            )

    def play(self, position: Position, action: int, uniform: float) -> Step:
        game, own = self._copy(position.game, self.rng)
        own_marks = own.marks()
        rewards = [0.0] * len(self.agents)
        after = self._move(position._replace(game=game), action, rewards)
        marks, self._marks = self._marks, self._generators.marks()
        if marks == self._marks and own_marks == own.marks() and not self._draws_unseen:
            return Step(after, rewards)
        return Step(after, rewards, fingerprint([game.env, after.observation, rewards]), np.nan)

    def turn(self, position: Position) -> tuple[int, list[int]]:
        return position.mover, position.legal

    def observation(self, position: Position) -> Any:
        return position.observation

    def playout(self, position: Position) -> list[float]:
        return self._walk(position, LONGEST_PLAYOUT, self.rng)[1]

    def _walk(self, position: Position, moves: int, rng: np.random.Generator) -> tuple[Position, list[float]]:
        """Random moves in one copy."""
        position, rewards = (
            position._replace(game=self._copy(position.game, rng)[0]),
            [0.0] * len(self.agents),
        )
        for _ in range(moves):
            if position.mover == OVER:
                break
            position = self._move(position, position.legal[int(rng.random() * len(position.legal))], rewards)
        self._marks = self._generators.marks()
        return position, rewards

    def _resume(self, env: Any) -> Position:
        game = AECCopy(self._copy(env, self.rng)[0])
        if not self._readers:
            attribute = MaskAttribute.of(game.env, True) if self._looks_for_masks else None
            self._readers = [MaskReader(each, attribute, self._looks_for_masks) for each in self._layouts]
        if env.terminations[env.agent_selection] or env.truncations[env.agent_selection]:
            return Position(game, OVER, None, [])
        if _look_of([game.env], False) != _look_of([env], False):
            raise InputError(
                f"{REFUSAL} a copy of it is not in the same position. Give it a __deepcopy__ that copies the "
                "game in progress."
            )
        return self._position(game, game.resume())

    def _copy(self, original: Any, rng: np.random.Generator) -> tuple[Any, Generators]:
        """With the generators that a `__deepcopy__` may have given it."""
        try:
            new, opaque = copied(original)
        except CopyError as error:
            where = f"its attribute {error.path.removeprefix('.')}" if error.path else "it"
            raise InputError(
                f"{REFUSAL} {where} cannot be copied ({error.cause!r}). Give the class a __deepcopy__ that "
                "leaves out what is no part of the game."
            ) from None
        own = Generators(reachable(opaque))
        if own:
            own.reseed(rng)
            self._marks = self._generators.marks()
        return new, own

    def _move(self, position: Position, action: int, rewards: list[float]) -> Position:
        """In place, adding to `rewards`."""
        first = int(self._layouts[position.mover].low[0])
        turn = position.game.step({self._ids[position.mover]: first + action})
        for agent, reward in turn.rewards.items():
            rewards[self._seats[agent]] += reward
        return self._position(position.game, turn)

    def _position(self, game: AECCopy, turn: Turn) -> Position:
        if not turn.acting:
            return Position(game, OVER, None, [])
        ((agent, observation),) = turn.acting.items()
        legal = self._legal(game.env, agent, observation, turn.infos.get(agent))
        if not legal:
            raise game.error("it must act, but its action mask is empty", agent)
        return Position(game, self._seats[agent], observation, legal)

    def _legal(self, env: Any, agent: Agent, observation: Any, info: Any) -> list[int]:
        reader = self._readers[self._seats[agent]]
        width, attribute = reader.layout.mask_width, reader.attribute
        found = reader.find(
            observation, info, attribute.getter(env, agent, self._ids, width) if attribute else None
        )
        mask = np.ones(width, bool)
        if found and not reader.copied(found[1], mask):
            mask = reader.layout.pack_mask(found[1])
        return list(mask.nonzero()[0].tolist())


class _SharedStateError(Exception):
    pass


def _look_of(envs: Sequence[Any], whole: bool = True) -> int:
    """A fingerprint of whose turn it is and what that agent sees, and of the `whole` of their attributes."""
    seen = [(env.agent_selection, env.observe(env.agent_selection)) for env in envs]
    return fingerprint([seen, *(envs if whole else ())])
