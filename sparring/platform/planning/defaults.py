"""What each `auto` becomes, given the environment, the spaces and a memory budget."""

from __future__ import annotations

import logging
from dataclasses import fields, replace
from typing import Any, TypeVar

import torch

from sparring.envs.spaces import ActionLayout
from sparring.platform.config import Config
from sparring.platform.planning.workload import Workload
from sparring.policies.algorithms.q_learning.continuous.box import Box
from sparring.policies.executors import may_tape
from sparring.policies.networks.heads import HEADS
from sparring.policies.settings import (
    Algorithm,
    Convolution,
    GradientAlgorithm,
    ModelSettings,
    PolicyGradient,
    QLearning,
    SoftQ,
)

logger = logging.getLogger(__name__)

ROLLOUT_BYTES = 2**29
REPLAY_BYTES = 2**30
MINIBATCH_BYTES = 2**24
FEWEST_ROUNDS = 40
COLDEST = 1e-8
"""The temperature where random play finds no reward: its entropy bonus must not outweigh one of any size."""

Block = TypeVar("Block", bound=ModelSettings | Algorithm)


def fill(block: Block, **choices: Any) -> Block:
    """Replace each `auto` that has a choice."""
    autos = {each.name for each in fields(block) if getattr(block, each.name) == "auto"}
    return replace(block, **{name: value for name, value in choices.items() if name in autos})


def choose_gamma(settings: Block, work: Workload) -> Block:
    """Looking far past a time limit adds nothing but noise, since no episode goes there."""
    return fill(settings, gamma=round(min(max(1 - 2 / work.time_limit, 0.9), 0.99), 3))


def replays(settings: Algorithm) -> bool:
    return isinstance(settings, QLearning) and settings.lambda_ is None


def _steps_once(settings: Algorithm) -> bool:
    """One update a batch. Its critic learns slowly, so it needs long stretches of real rewards."""
    return isinstance(settings, PolicyGradient) and settings.epochs == 1


def choose_model(model: ModelSettings, settings: Algorithm, work: Workload) -> ModelSettings:
    if work.is_visual:
        conv = [Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)]
    elif work.side >= 12:
        conv = [Convolution(16, 4, 2), Convolution(32, 3, 2)]
    else:
        conv = [Convolution(32, 3, 1)] if work.side else []
    is_q = isinstance(settings, QLearning)
    units = 256 if work.observation.size > 128 else 128 if is_q or work.observation.size > 16 else 64
    return fill(
        model,
        conv=conv,
        hidden=[512] if work.is_visual else [units, units],
        activation="relu" if is_q or work.side or work.is_plentiful else "tanh",
        layer_norm=is_q or work.is_plentiful,
        scale_observations=True,
        precision="bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32",
    )


def choose_copies(config: Config, settings: Algorithm, work: Workload) -> int:
    """Copies in each runner."""
    total = 8 if replays(settings) else 16
    if work.is_plentiful and not replays(settings):
        total *= 16
    elif work.vectorised and not _steps_once(settings):
        total *= 2
    runners = max(config.resources.runners, 1)
    affordable = ROLLOUT_BYTES / (32 * work.decisions * work.row_bytes)
    wanted = max(total // runners, 16 if work.vectorised else 4)
    if settings.batch != "auto":
        wanted = min(wanted, settings.batch // runners)
    return max(int(min(wanted, affordable)), 1)


def choose_batch(config: Config, settings: Algorithm, work: Workload, copies: int) -> int:
    """Steps of each round, over all runners."""
    if settings.batch != "auto":
        return settings.batch
    runners = config.resources.runners
    if replays(settings):
        # A request to an actor costs about a millisecond, which a rollout has to repay.
        wanted, moves = 128 if work.vectorised else 64, 32 if runners else 4
    elif _steps_once(settings):
        wanted, moves = 1024, 8 if work.is_visual or work.is_plentiful else 64
    elif work.is_visual:
        wanted, moves = round(1024 / work.decisions), 8
    else:
        wanted, moves = 8192 if work.is_plentiful else 2048, 16
    each_move = copies * max(runners, 1)
    affordable = ROLLOUT_BYTES / (work.decisions * work.row_bytes)
    steps = min(max(wanted, moves * each_move), affordable, work.steps / FEWEST_ROUNDS)
    return each_move * max(int(steps // each_move), 1)


def choose_settings(
    config: Config, settings: GradientAlgorithm, model: ModelSettings, work: Workload, batch: int
) -> Algorithm:
    decisions, affordable = max(round(batch * work.decisions), 1), max(MINIBATCH_BYTES // work.row_bytes, 32)
    usual = min(max(decisions // 8, 64), max(decisions // 16, 1024))
    settings = fill(settings, batch=batch)
    if isinstance(settings, SoftQ) and not (layout := ActionLayout(work.action)).discrete:
        settings = _choose_for_box(config, settings, work, layout)
    if isinstance(settings, QLearning):
        if config.curiosity and not work.is_visual:
            # A decision keeps the novelty that it had when it was made, so it is not replayed for long.
            settings = fill(settings, replay=10_000)
        settings = _choose_for_q(settings, model, work, usual, affordable)
    else:
        single_step = settings.epochs == 1
        settings = fill(
            settings,
            lr=[3e-4 if work.is_visual else 5e-3 if single_step else 2e-3, 0.0],
            epochs=2 if work.is_plentiful else 4,
            minibatch=min(decisions if single_step else usual, affordable),
            # Novelty cannot draw a policy to an action that it has already ruled out.
            barrier=[0.05, 0.0] if config.curiosity else 0.0,
        )
    # Tapes save torch's overhead, which pictures dwarf.
    return choose_compile(settings, model, pays=not (work.is_visual or model.precision == "bfloat16"))


def choose_compile(settings: GradientAlgorithm, model: ModelSettings, pays: bool) -> Algorithm:
    own = [name for name in (model.network, getattr(settings, "head", None)) if name and name not in HEADS]
    if settings.compile is True and not may_tape(own):
        logger.warning("algorithm.compile has no effect: your own code (%s) runs in torch.", ", ".join(own))
        return replace(settings, compile=False)
    return fill(settings, compile=pays and may_tape(own))


def _choose_for_q(
    settings: QLearning, model: ModelSettings, work: Workload, usual: int, affordable: int
) -> QLearning:
    steps = work.steps
    if not replays(settings):
        settings = fill(settings, lr=[2e-3, 0.0], epochs=2, minibatch=min(usual, affordable))
    elif work.is_visual:
        settings = fill(
            settings,
            lr=1e-4,
            minibatch=32,
            steps_per_update=4.0,
            warmup=min(20_000, steps // 10),
            target_every=1000,
        )
    elif model.memory != "none":
        settings = fill(settings, minibatch=min(512, affordable), steps_per_update=16.0)
    return fill(
        settings,
        # Large steps find the values, and small ones then tell apart actions that differ little.
        lr=[(0.0, 3e-3), (0.5, 8e-4), (1.0, 0.0)],
        epochs=1,
        minibatch=min(128, affordable),
        temperature=float(f"{0.05 * work.reward or COLDEST:.2g}"),
        replay=min(
            max(int(steps * work.decisions) // 2, 50_000), 10**6, REPLAY_BYTES * work.frames // work.row_bytes
        ),
        steps_per_update=float(min(max(steps // 10_000, 4), 16 if settings.head == "scalar" else 8)),
        warmup=min(1000, steps // 10),
        target_every=20,
        double=work.is_visual or settings.mixer != "none",
    )


def _choose_for_box(config: Config, settings: SoftQ, work: Workload, layout: ActionLayout) -> SoftQ:
    entropy = round(float(Box(layout).log_stretch) - layout.width, 3)
    settings = fill(
        settings,
        target_entropy=entropy if settings.temperature == "auto" else None,
        # The lower of two critics is lowest where data are few, which starves a Stein sampler's light modes.
        double=settings.sampler == "gaussian",
    )
    if work.is_visual:
        return settings
    return fill(settings, lr=[3e-3, 0.0], steps_per_update=float(min(max(work.steps // 4000, 1), 4)))
