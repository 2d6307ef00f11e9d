"""A gridworld's values as colours, and its policy as arrows."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np
import torch

from sparring.envs.finite.gridworld import CLIFF, FLOOR, GOAL, MOVES, START, WALL
from sparring.errors import InputError
from sparring.platform.reports.figures import new_figure
from sparring.platform.reports.pictures.finished_run import FinishedRun
from sparring.policies.networks import Network
from sparring.policies.networks.base import Inputs, to_numpy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CELLS_WITH_ARROWS = 60**2
STATES_AT_ONCE = 1024


def picture(run: FinishedRun) -> Figure | None:
    config = run.plan.config
    if config.env != "gridworld" or config.wrappers:
        return None
    with closing(run.make_env()) as env:
        grid = env.attribute("grid")
    (network,) = run.networks.values()
    states = np.flatnonzero((grid == FLOOR) | (grid == START))
    try:
        parts = [
            _values_and_policy(network, part)
            for part in np.array_split(states, len(states) // STATES_AT_ONCE + 1)
        ]
    except InputError:  # this policy has no values
        return None
    values, policy = map(np.concatenate, zip(*parts, strict=True))
    colours = np.full(grid.shape, np.nan)
    colours.flat[states] = values

    figure = new_figure(6.4, min(max(5.2 * len(grid) / grid.shape[1], 1.2), 7.0) + 0.6)
    axes = figure.subplots()
    axes.imshow(grid == WALL, cmap="Greys", vmin=0, vmax=1.3)
    figure.colorbar(axes.imshow(colours, cmap="summer"), label="value")
    if grid.size <= MOST_CELLS_WITH_ARROWS:
        rows, columns = np.divmod(states, grid.shape[1])
        for (down, right), probability in zip(0.4 * MOVES, policy.T, strict=True):
            axes.quiver(
                columns, rows, right * probability, down * probability,
                angles="xy", scale_units="xy", scale=1, units="xy", width=0.05, minlength=0,
            )  # fmt: skip
        for row, column in np.argwhere(np.isin(grid, (START, GOAL, CLIFF))):
            axes.text(column - 0.42, row - 0.42, grid[row, column], va="top", fontsize="small")
    axes.set(xticks=[], yticks=[], title="Values, and the probability of each move")
    return figure


@torch.no_grad()
def _values_and_policy(network: Network, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(states)
    memory = np.zeros((count, network.memory_size), np.float32)
    arrays = states[:, None].astype(np.float32), np.zeros((count, 0), bool), np.zeros(count, np.int64), memory
    inputs = Inputs(*network.tensors(*arrays))
    return to_numpy(network.value(inputs)), to_numpy(network.probabilities(inputs))
