"""Copies of a Python environment, stepped one after another, as a batch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparring.envs.adapters.aec import AECCopy
from sparring.envs.adapters.copy import Agent, ApiViolation, Copy, Ending, Turn, wrapped_attribute
from sparring.envs.adapters.declarations import hides_information, why_unsearchable
from sparring.envs.adapters.infos import holder_of, names_in
from sparring.envs.adapters.masks import MaskGetter, MaskReader, ignoring_errors
from sparring.envs.adapters.probe import mask_getters_of, probe
from sparring.envs.adapters.rows import GroupCodec
from sparring.envs.adapters.seeding import Lockstep, seeds_from
from sparring.envs.protocol import BatchedEnv, Frame, Request
from sparring.envs.random_play import random_rows
from sparring.envs.rendering import frame_of
from sparring.envs.spaces import ObservationLayout
from sparring.errors import InputError

MOST_ATTEMPTS_TO_START = 1000

NO_FINAL_OBSERVATION = ApiViolation(
    "A truncated agent got no observation, so its value is bootstrapped from the last one that it acted on.",
    "Return an observation for every agent in the step that truncates it.",
)
NO_FINAL_STATE = ApiViolation(
    "state() fails once agents are truncated, so their value is bootstrapped from the state before.",
    "Build the state from possible_agents rather than agents.",
)


@dataclass(slots=True)
class _Place:
    """Where one agent of one copy lies in the batch."""

    index: tuple[int, int]
    """Copy and seat."""
    group: int
    member: int
    codec: GroupCodec
    masks: MaskReader
    get_mask: MaskGetter | None
    observation: np.ndarray
    mask: np.ndarray


class _Places(dict[Agent, _Place]):
    def __init__(self, copy: Copy) -> None:
        self._copy = copy

    def __missing__(self, agent: Agent) -> _Place:
        raise self._copy.error("there is no such agent; list all that can appear in possible_agents", agent)


class CopyBatch(BatchedEnv):
    def __init__(self, probe_copy: Copy, make: Callable[[], Copy], request: Request) -> None:
        """`probe_copy` is only used to infer the spec, so that the real copies start untouched."""
        self._seeds, self._rng = seeds_from(request.seed), np.random.default_rng(request.seed)
        try:
            spec, agents, readers = probe(probe_copy, next(self._seeds))
        finally:
            probe_copy.close()
        if isinstance(probe_copy, AECCopy):
            hides, reason = hides_information(probe_copy.env), why_unsearchable(probe_copy.env)
            spec = replace(
                spec, hidden_information=bool(hides), perfect_information=hides is False, unsearchable=reason
            )
        super().__init__(replace(spec, plays_openings=True), request)
        self.agent_ids = agents
        """As the environment gives them. The spec has them as text."""
        self.copies = [make() for _ in range(request.copies)]
        if self.copies[0].unwrapped is probe_copy.unwrapped:
            raise InputError("The env callable returns the same object every time. It must build a new one.")
        self.copies[0].violations |= probe_copy.violations
        self.turns: list[Turn] = []
        self._seeds_every_episode = not probe_copy.keeps_its_generator
        is_watched = request.copies > 1 and self._seeds_every_episode and not request.openings[1]
        self.lockstep = Lockstep(is_watched)
        mask_getters = [mask_getters_of(copy.env, agents, readers) for copy in self.copies]
        self._state = ObservationLayout(spec.state) if request.state and spec.state else None
        self._codecs = [GroupCodec(group) for group in spec.groups]
        self._places = [_Places(copy) for copy in self.copies]
        for g, (group, codec) in enumerate(zip(spec.groups, self._codecs, strict=True)):
            for (c, places), (member, seat) in itertools.product(
                enumerate(self._places), enumerate(group.seats)
            ):
                rows = self.observation[g][c, member], self.mask[g][c, member]
                places[agents[seat]] = _Place(
                    (c, seat), g, member, codec, readers[seat], mask_getters[c][seat], *rows
                )

    def reseed(self, seed: int) -> None:
        self._seeds, self._rng = seeds_from(seed), np.random.default_rng(seed)

    def reset(self) -> None:
        self._clear()
        self.turns = [self._start(c, seeded=True) for c in range(len(self.copies))]

    def step(self, actions: Sequence[np.ndarray]) -> None:
        tables = [codec.table(rows) for codec, rows in zip(self._codecs, actions, strict=True)]
        self._clear()
        turns, paid, wants_metrics = self.turns, self.reward, bool(self.request.metrics)
        for c, copy in enumerate(self.copies):
            places, chosen = self._places[c], {}
            for agent in turns[c].acting:
                place = places[agent]
                chosen[agent] = tables[place.group][c][place.member]
            turn = copy.step(chosen)
            for agent, reward in turn.rewards.items():
                paid[places[agent].index] = reward
            if wants_metrics:
                self._write_metrics(c, turn)
            if turn.endings:
                self._write_endings(c, turn)
            if turn.acting:
                self._write_acting(c, turn)
            else:
                self.done[c] = True
                self.keep_final_frame(c)
                turn = self._start(c, seeded=self._seeds_every_episode)
            turns[c] = turn

    def render(self) -> Frame | None:
        return frame_of(self.copies[0].env, self.request.for_a_person)

    def action_names(self, seat: int, actions: list[int]) -> list[str]:
        if (names := self.attribute("action_names")) is None:
            return super().action_names(seat, actions)
        count = self.spec.actions_of(seat).mask_width
        if not isinstance(names, Sequence | np.ndarray) or len(names) < count:
            raise InputError(f"action_names must be a list of {count} names, not {names!r:.60}.")
        return [str(names[action]) for action in actions]

    def live_states(self, copies: Sequence[int]) -> list[Any]:
        return [self.copies[c].env for c in copies]

    def info_keys(self) -> set[str]:
        reports = (each for c, turn in enumerate(self.turns) for each in self.copies[c].reports(turn))
        found = {name for report in reports if isinstance(report, Mapping) for name in names_in(report)}
        return super().info_keys() | found

    def attribute(self, name: str) -> Any:
        return wrapped_attribute(self.copies[0].env, name)

    def close(self) -> None:
        for copy in self.copies:
            copy.close()

    def _clear(self) -> None:
        for array in (self.acting, self.reward, self.terminated, self.truncated, self.done):
            array.fill(0)
        self.info.fill(np.nan)

    def _start(self, c: int, seeded: bool) -> Turn:
        """Reset and play the opening. An opening that ends the episode is drawn again."""
        copy, (fewest, most) = self.copies[c], self.request.openings
        for _ in range(MOST_ATTEMPTS_TO_START):
            turn = copy.reset(next(self._seeds) if seeded else None)
            self.opening_reward[c] = 0
            moves = int(self._rng.integers(fewest, most + 1)) if most else 0
            while turn.acting:
                for agent, reward in turn.rewards.items():
                    self.opening_reward[self._places[c][agent].index] += reward
                self._write_acting(c, turn)
                if not moves:
                    if self.lockstep.watching:
                        self.lockstep.observe(c, [rows[c] for rows in self.observation])
                    return turn
                self.acting[c] = False
                turn, moves = (
                    copy.step({agent: self._random_action(c, agent) for agent in turn.acting}),
                    moves - 1,
                )
        if fewest:
            raise InputError(f"No episode lasts beyond an opening of {fewest} random moves. Ask for fewer.")
        raise copy.error("no agent can act; reset must fill env.agents and return their observations")

    def _random_action(self, c: int, agent: Agent) -> Any:
        place = self._places[c][agent]
        if place.mask.size and not place.mask.any():
            raise self.copies[c].error("it must act, but its action mask is empty", agent)
        return place.codec.actions.unpack(random_rows(place.codec.actions, place.mask, self._rng))

    def _write_acting(self, c: int, turn: Turn) -> None:
        places, infos = self._places[c], turn.infos
        for agent, observation in turn.acting.items():
            place = places[agent]
            self.acting[place.index] = True
            try:
                place.codec.write(observation, place.observation)
                info = infos.get(agent)
                if info or place.get_mask or place.masks.source or type(observation) is not np.ndarray:
                    place.masks.write(observation, info, place.get_mask, place.mask)
            except (TypeError, ValueError) as error:
                raise self.copies[c].error(str(error), agent) from None
        if self._state:
            state = self.copies[c].env.state()
            try:
                self._state.pack(state, self.state[c])
            except (TypeError, ValueError) as error:
                raise self.copies[c].error(str(error).replace("observation", "state")) from None

    def _write_endings(self, c: int, turn: Turn) -> None:
        for agent, ending in turn.endings.items():
            (self.terminated if ending.terminated else self.truncated)[self._places[c][agent].index] = True
            if not ending.terminated:
                self._write_final(c, agent, ending, turn.infos.get(agent))
        if self.spec.negamax and (mover := self.copies[c].final_mover) is not None:
            self.final_mover[c] = self._places[c][mover].index[1]
        if self._state and self.truncated[c].any():
            try:
                self._state.pack(self.copies[c].env.state(), self.final_state[c])
            except (LookupError, ValueError):
                self.copies[c].warn(NO_FINAL_STATE)
                self.final_state[c] = self.state[c]

    def _write_final(self, c: int, agent: Agent, ending: Ending, info: Any) -> None:
        place = self._places[c][agent]
        row, mask = (
            self.final_observation[place.group][c, place.member],
            self.final_mask[place.group][c, place.member],
        )
        if ending.observation is None:
            self.copies[c].warn(NO_FINAL_OBSERVATION)
            row[:], mask[:] = place.observation, place.mask
            return
        # With several agents, the environment's mask method may already refer to the next agent.
        get_mask = ignoring_errors(place.get_mask) if place.get_mask and len(self.spec.agents) == 1 else None
        try:
            place.codec.write(ending.observation, row)
            place.masks.write(ending.observation, info, get_mask, mask)
        except (TypeError, ValueError) as error:
            raise self.copies[c].error(str(error), agent) from None
        if not mask.any() or (self.spec.groups[place.group].mask == "method" and not get_mask):
            # Out of turn there is no mask, or an empty one.
            mask[:] = place.mask

    def _write_metrics(self, c: int, turn: Turn) -> None:
        copy = self.copies[c]
        reports = [report for report in copy.reports(turn) if report and isinstance(report, dict | Mapping)]
        for column, key in enumerate(self.request.metrics):
            holders = filter(None, (holder_of(report, key) for report in reports))
            given = [value for holder, own in holders if (value := holder[own]) is not None]
            if given:
                self.info[c, column] = sum(copy.number(x, None, f'info["{key}"]') for x in given) / len(given)
