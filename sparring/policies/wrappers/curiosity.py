"""An intrinsic reward for novelty: about 1 the first time, and less with each repetition."""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import Space
from sparring.policies.experience.transitions import ABSENT, END, NO_RUNNER, Transitions
from sparring.policies.networks.base import to_numpy
from sparring.policies.networks.preprocessor import width_of
from sparring.policies.networks.tabular import TabularNetwork
from sparring.policies.trainers.base import Trainer
from sparring.policies.wrappers.base import TrainerWrapper

UNITS, OUTPUTS, MOST_HEADS = 128, 16, 32
FREQUENCY = 3.0
"""Observations that lie closer than about its inverse, in standardised units, look alike."""
MINIBATCH, LR = 64, 0.001
SHORTCUT_STEP = 0.2
"""The share of its error that the shortcut makes up in one visit."""
UNTRIED = 0.5
"""An action whose error is above this counts as still to be tried."""
RETURN = 0.8
"""A further discount on synthetic transitions, without which their values would dwarf all real ones."""
WORTH_KEEPING, MOST_KEPT, KEPT_BYTES = 0.2, 20_000, 2**27


def with_curiosity(inner: Trainer, weight: float, seed: int) -> Trainer:
    network = inner.network
    deep = (
        ReplayedDistillation
        if network.spec.algorithm.off_policy and network.spec.frames == 1
        else RandomNetworkDistillation
    )
    return (CountBasedBonus if network.algorithm.counts_visits else deep)(inner, weight, seed)


class CuriosityWrapper(TrainerWrapper):
    """The reward fades to nothing over the run, so the last policy serves the real one alone."""

    def __init__(self, inner: Trainer, weight: float, seed: int) -> None:
        super().__init__(inner, seed)
        self.weight = weight

    @property
    def bonus_weight(self) -> float:
        return self.weight * (1 - self.progress)

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        rows, members = np.nonzero((transitions.next >= END)[:, None] & (transitions.seat != ABSENT))
        if len(rows):
            novelty = self.novelty(transitions, rows, members)
            bonus = (
                self.bonus_weight * np.bincount(rows, novelty, len(transitions)) / transitions.seat.shape[1]
            )
            transitions = replace(transitions, reward=transitions.reward + bonus.astype(np.float32))
            self.gauges["novelty"] = float(novelty.mean())
        self.inner.observe(transitions, steps, stale)

    @abstractmethod
    def novelty(self, transitions: Transitions, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Of these members' moves in these rows. Those that are ready become more familiar."""


class CountBasedBonus(CuriosityWrapper):
    """1 / the number of times that the action was taken in the state."""

    network: TabularNetwork
    prefix = "Counting."

    def __init__(self, inner: Trainer, weight: float, seed: int) -> None:
        super().__init__(inner, weight, seed)
        self.counts = np.zeros((self.network.cells.count, len(self.network.actions)), np.int64)

    def novelty(self, transitions: Transitions, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        at = rows, members
        entries = (
            self.network.cells(transitions.observation[at], transitions.seat[at]),
            transitions.action[at][:, 0],
        )
        np.add.at(self.counts, entries, transitions.ready[rows])
        return 1 / np.maximum(self.counts[entries], 1)

    def arrays(self) -> dict[str, Tensor]:
        return {"counts": torch.from_numpy(self.counts)}


class _Predictor(nn.Module):
    """A fixed random function of variance 1 for each head, and a network that learns to predict it."""

    def __init__(self, space: Space, heads: int) -> None:
        super().__init__()
        width, outputs = sum(width_of(leaf) for _, leaf in space.leaves), heads * OUTPUTS
        self.target = nn.Linear(width, outputs).requires_grad_(False)
        nn.init.normal_(self.target.weight, std=FREQUENCY / math.sqrt(space.size))
        nn.init.uniform_(self.target.bias, -math.pi, math.pi)
        self.layers = nn.Sequential(nn.Linear(width, UNITS), nn.ReLU(), nn.Linear(UNITS, outputs))
        self.shortcut = nn.Linear(width, outputs, bias=False)
        """It learns one of many discrete states in a few visits, where the layers need hundreds."""
        self.entries = space.size
        self.optimiser = torch.optim.Adam(self.layers.parameters(), LR, fused=True)

    def forward(self, seen: Tensor) -> Tensor:
        """The mean squared error, [observation, head]."""
        miss = self.layers(seen) + self.shortcut(seen) - math.sqrt(2) * self.target(seen).cos()
        return miss.view(len(seen), -1, OUTPUTS).square().mean(2)

    def learn(self, seen: Tensor, learned: Tensor) -> Tensor:
        """One step on the heads that are marked. Returns the errors from before it."""
        errors = self(seen)
        self.zero_grad()
        (errors * learned).sum().backward()
        self.optimiser.step()
        # Adam would kick a rare state's weights at full strength however small the error, and it would
        # never grow familiar. These are normalised least-mean-squares steps.
        weight, energy = self.shortcut.weight, self.entries * seen.square().sum(0).clamp(min=1)
        assert weight.grad is not None
        weight.detach().sub_(SHORTCUT_STEP * OUTPUTS / 2 * weight.grad / energy)
        return errors


class RandomNetworkDistillation(CuriosityWrapper):
    """RND: the error in predicting a fixed random function of the observation (Burda et al. 2019).

    Each of a few discrete actions has a function of its own, so an untried one is new in a known place.
    """

    prefix = "Distilling."

    def __init__(self, inner: Trainer, weight: float, seed: int) -> None:
        super().__init__(inner, weight, seed)
        layout, space = self.network.layout, self.network.spec.observation
        self.heads = layout.mask_width if layout.width == 1 and 0 < layout.mask_width <= MOST_HEADS else 1
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.predictor = _Predictor(space, self.heads).to(self.network.device)

    def novelty(self, transitions: Transitions, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        taken, errors = self._taken(transitions, rows, members), np.empty((len(rows), self.heads))
        order = self.rng.permutation(len(rows))
        at, parts = (rows[order], members[order]), max(len(rows) // MINIBATCH, 1)
        seen, learned = self.network.tensors(
            transitions.observation[at], taken[order] & transitions.ready[at[0], None]
        )
        minibatches = zip(seen.tensor_split(parts), learned.tensor_split(parts), strict=True)
        found = [self.predictor.learn(self._read(own), heads).detach() for own, heads in minibatches]
        errors[order] = to_numpy(torch.cat(found))
        return self._bonuses(transitions, rows, errors, taken)

    def _taken(self, transitions: Transitions, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        """[move, head]"""
        head = transitions.action[rows, members, :1] if self.heads > 1 else np.zeros((len(rows), 1))
        return head == np.arange(self.heads)

    def _read(self, observation: Tensor) -> Tensor:
        return torch.cat(self.network.preprocessor(observation), 1)

    def _bonuses(
        self, transitions: Transitions, rows: np.ndarray, errors: np.ndarray, taken: np.ndarray
    ) -> np.ndarray:
        return errors[taken]

    def arrays(self) -> dict[str, Tensor]:
        return self.predictor.state_dict()


class ReplayedDistillation(RandomNetworkDistillation):
    """For learning from replay, where a move keeps the novelty that it had and rare ones are soon lost.

    Moves that were new are kept aside and shown again, with the novelty that they have by then.
    """

    prefix = "Recalling."
    _kept: Transitions | None = None
    _count = 0

    def _bonuses(
        self, transitions: Transitions, rows: np.ndarray, errors: np.ndarray, taken: np.ndarray
    ) -> np.ndarray:
        self._imagine_untried(transitions, rows, errors * ~taken)
        self._keep(transitions, rows[(errors[taken] > WORTH_KEEPING) & transitions.ready[rows]])
        if self._kept is not None and self._count:
            kept = 2 * self.rng.integers(min(self._count, len(self._kept) // 2), size=len(rows))
            self._replay_kept(self._kept.pairs(kept, self._kept.next[kept]))
        return errors[taken]

    def _keep(self, transitions: Transitions, rows: np.ndarray) -> None:
        if self._kept is None:
            room = min(MOST_KEPT, KEPT_BYTES // (2 * transitions.observation[0].nbytes) + 1)
            self._kept = transitions.subset(rows[:0], 2 * room)
        new = transitions.pairs(rows, transitions.next[rows])
        places = (2 * self._count + np.arange(len(new))) % len(self._kept)
        new.next[new.next >= 0] = places[new.next[new.next >= 0]]
        for name, column in new.columns().items():
            getattr(self._kept, name)[places] = column
        self._count += len(rows)

    @torch.no_grad()
    def _replay_kept(self, transitions: Transitions) -> None:
        rows = np.flatnonzero(transitions.ready)
        errors = to_numpy(self.predictor(self._read(*self.network.tensors(transitions.observation[rows, 0]))))
        taken = self._taken(transitions, rows, np.zeros_like(rows))
        self._imagine_untried(transitions, rows, errors * ~taken)
        transitions.reward[rows] += self.bonus_weight * errors[taken]
        self.inner.observe(replace(transitions, source=NO_RUNNER), 0)

    def _imagine_untried(self, transitions: Transitions, rows: np.ndarray, passed_over: np.ndarray) -> None:
        """A greedy policy never finds a reward on an action that it does not take. So one that is still
        new is shown as paying its novelty and leading back to the same place, as in R-max (Brafman and
        Tennenholtz 2002). It then looks best until it has been tried.
        """
        if self.heads > 1 and transitions.mask.size:
            passed_over = passed_over * transitions.mask[rows, 0]
        if (untried := passed_over.max(1) > UNTRIED).any():
            imagined = transitions.pairs(rows[untried], rows[untried])
            imagined.action[::2, 0, 0], imagined.sign[:] = passed_over[untried].argmax(1), RETURN
            imagined.reward[::2] = self.bonus_weight * passed_over[untried].max(1)
            self.inner.observe(replace(imagined, source=NO_RUNNER), 0)
