"""Search on PettingZoo environments as people write them: it neither changes them nor reads their dice."""

import copy
import functools
import gc
import random
import threading
import weakref

import numpy as np
import pettingzoo
import pytest
import torch
from gymnasium import spaces
from gymnasium.utils import EzPickle
from pettingzoo.utils import BaseWrapper, wrappers

from sparring.envs.builtin.boards import TIC_TAC_TOE
from sparring.errors import InputError
from tests.support.turn_games import Bet, Row, started, unguided

MODULES_GENERATOR = np.random.default_rng()
MODULES_COINS = []


class Legacy(Bet):
    def begin(self, seed):
        self.die, self.parts = 0, {"dice": [np.random.RandomState(seed)]}

    def roll(self):
        return int(self.parts["dice"][0].randint(1, 7))


class Standard(Bet):
    def begin(self, seed):
        self.die, generator = 0, random.Random(seed)
        self.roll = lambda: generator.randint(1, 6)


class FromASpace(Bet):
    def begin(self, seed):
        self.die, self.faces = 0, spaces.Discrete(6, seed=seed, start=1)

    def roll(self):
        return int(self.faces.sample())


class Global(Bet):
    def begin(self, seed):
        self.die = 0
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)
        MODULES_GENERATOR.bit_generator.state = np.random.PCG64(seed).state

    def roll(self):
        draws = random.randrange(6), np.random.randint(6), torch.randint(6, ()), MODULES_GENERATOR.integers(6)
        return 1 + sum(map(int, draws)) % 6


class CopiesItself(Bet):
    def __deepcopy__(self, memo):
        new = CopiesItself()
        vars(new).update(copy.deepcopy(vars(self)))
        return new


@pytest.mark.parametrize("game", [Bet, Legacy, Standard, FromASpace, Global, CopiesItself])
def test_the_real_dice_are_neither_foreseen_nor_disturbed(game):
    rolls, values = [], []
    for seed in (0, 1, 11, 14, 21):
        env = started(game(), seed=seed)
        values.append(unguided([env], 60).values[0, 1])
        rolls.append([env.roll() for _ in range(8)])
        env = started(game(), seed=seed)
        assert rolls[-1] == [env.roll() for _ in range(8)]
    assert {each[0] <= 2 for each in rolls} == {True, False}
    assert len(set(values)) == 1
    assert -0.35 < values[0] < 0.9


def test_dice_of_the_operating_system_are_still_taken_for_chance():
    class Unseeded(Bet):
        def roll(self):
            return 1 + 5 * np.random.default_rng().random()

        def move(self, seat, action):
            return super().move(seat, 1)

    assert unguided([started(Unseeded())], 100).visits.sum() == 100  # nothing is proven


class Rebuilt(Row, EzPickle):
    def __init__(self):
        Row.__init__(self)
        EzPickle.__init__(self)


class Closed(Row):
    def begin(self, seed):
        super().begin(seed)
        self.move = lambda seat, action: Row.move(self, seat, action)


class Viewed(Row):
    def begin(self, seed):
        super().begin(seed)
        self.taken = np.zeros((2, 2))
        self.flat = self.taken.ravel()

    def move(self, seat, action):
        self.flat[3] += 1
        assert self.taken[1, 1] + len(self.coins) == len(self.start) + 1
        return super().move(seat, action)


class Forwarding:
    def __init__(self, env):
        self.env = env

    def __getattr__(self, name):
        return getattr(self.env, name)


@pytest.mark.parametrize(
    "make",
    [
        Rebuilt,
        Closed,
        Viewed,
        lambda: Forwarding(wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(Rebuilt()))),
    ],
)
def test_a_copy_goes_on_from_the_middle_of_the_game(make):
    env = started(make(), 0, 1)
    assert unguided([env], 50).values.tolist() == unguided([started(Row(), 0, 1)], 50).values.tolist()
    assert env.unwrapped.coins == [1, 9, 3, 1, 4]


def test_a_wrapper_that_changes_the_game_is_played_by():
    class Misere(BaseWrapper):
        def step(self, action):
            super().step(action)
            raw = self.unwrapped
            if action is not None:
                raw.rewards = {agent: -reward for agent, reward in raw.rewards.items()}
                raw._cumulative_rewards = dict(raw.rewards)

    def search(env):
        board = started(env, 0, 3, 1, 4).observe("player_1")["observation"].reshape(1, -1).astype(np.uint8)
        return unguided([env], 100, board, TIC_TAC_TOE).values[0, 2]

    assert search(pettingzoo.make("aec", "classic/tictactoe-v3")) == 1
    assert search(Misere(pettingzoo.make("aec", "classic/tictactoe-v3"))) == -1


def test_a_cached_method_keeps_no_copy_alive():
    copies = weakref.WeakSet()

    class Cached(Row):
        @functools.cache  # noqa: B019
        def action_space(self, agent):
            return spaces.Discrete(2)

        def move(self, seat, action):
            copies.add(self)
            return super().move(seat, action % self.action_space("player_0").n)

    unguided([started(Cached())], 20)
    gc.collect()
    assert not copies


class InItsClass(Row):
    coins = []  # noqa: RUF012

    def begin(self, seed):
        self.coins[:] = self.start


class InAGlobal(Row):
    coins = property(lambda self: MODULES_COINS)

    def begin(self, seed):
        self.coins[:] = self.start


class Shallow(Row):
    def __deepcopy__(self, memo):
        return copy.copy(self)


@pytest.mark.parametrize("game", [InItsClass, InAGlobal, Shallow])
def test_copies_that_share_state_are_refused_and_leave_it_as_it_was(game):
    env = started(game(), 0)
    with pytest.raises(InputError, match="share state with the original"):
        unguided([env], 20)
    assert (env.coins, env._cumulative_rewards) == ([1, 9, 3, 1, 4, 2], {"player_0": 2, "player_1": -2})


class Forgetful(Row):
    def __deepcopy__(self, memo):
        return started(Forgetful())


def row_with(**attributes):
    env = Row()
    vars(env).update(attributes)
    return env


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (row_with(lock=threading.Lock()), "attribute lock cannot be copied"),
        (Forgetful(), "not in the same position"),
        (row_with(metadata={"hidden_information": True}), "has hidden information"),
        (row_with(action_space=lambda agent: spaces.MultiBinary(2)), "needs Discrete actions"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_the_reason(env, reason):
    with pytest.raises(InputError, match=reason):
        unguided([started(env, 0)], 5)


def test_pettingzoos_own_secrets_are_known():
    with pytest.raises(InputError, match="has hidden information"):
        unguided([started(pettingzoo.make("aec", "classic/rps-v2"))], 5)


def undeclared(env):
    env.metadata = {}
    return started(env)


@pytest.mark.parametrize("make", [Bet, Global, functools.partial(Row, (2, 1, 9, 3, 5), seats=3)])
def test_a_game_that_declares_nothing_is_searched_if_all_is_seen(make):
    env, declared = undeclared(make()), make()
    declared.metadata = {"hidden_information": False}
    first, again, expected = (unguided([each], 40).values.tolist() for each in (env, env, started(declared)))
    assert first == again == expected


class Dealt(Bet):
    """The die is cast before the game, and lies face down."""

    def begin(self, seed):
        super().begin(seed)
        self.cast = super().roll()

    def roll(self):
        return self.cast


class Shuffled(Row):
    def begin(self, seed):
        self.coins = np.random.default_rng(seed).permutation(50).tolist()


class PrivateRoll(Bet):
    def view(self, seat):
        return [self.die * seat, seat, 0]


class Blind(Row):
    def view(self, seat):
        return [len(self.coins), 0, 0]

    def move(self, seat, action):
        return [0, 0], 1 - seat if self.coins.pop(-action) and self.coins else None


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        (Dealt, "does not always see how the game is set up"),
        (Shuffled, "too much chance"),
        (PrivateRoll, '"player_0" does not always see what chance does'),
        (Blind, "does not always see which move was made"),
    ],
)
def test_a_game_that_declares_nothing_is_refused_if_it_may_hide_something(game, reason):
    with pytest.raises(InputError, match=f'may have hidden information.*{reason}.*"negamax": True'):
        unguided([undeclared(game())], 5)
