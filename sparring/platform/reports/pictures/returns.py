"""The learned distribution of each action's return, at the first decision of an episode."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np
import torch

from sparring.platform.reports.figures import literal, new_figure
from sparring.platform.reports.pictures.finished_run import FinishedRun
from sparring.policies.networks.base import Inputs, Network, to_numpy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ACTIONS = 8
BINS = 50


def picture(run: FinishedRun) -> Figure | None:
    learned = [n for n in run.networks.values() if n.learns_distributions]
    if not learned or (opening := _opening(run, learned)) is None:
        return None
    agent, network, inputs = opening
    with torch.no_grad():
        values, weights = (to_numpy(part[0]) for part in network.return_distribution(inputs))
        legal = np.flatnonzero(np.isfinite(to_numpy(network.q_values(inputs))))
    means = (values * weights).sum(1)
    shown = np.sort(legal[np.argsort(-means[legal])[:MOST_ACTIONS]])
    edges = _bin_edges(values[shown], weights[shown], bool((values == values[0]).all() and np.ptp(weights)))

    figure = new_figure(6.4, 1.0 + 0.8 * len(shown))
    rows = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, action in zip(rows, shown, strict=True):
        axes.stairs(np.histogram(values[action], edges, weights=weights[action])[0], edges, fill=True)
        axes.axvline(means[action], color="black", linewidth=1)
        axes.set_ylabel(
            f"action {literal(network.layout.unpack(network.layout.combinations[action]))}", fontsize="small"
        )
    rows[0].set_title(f"Probability of each return as {literal(agent)} starts (line: the mean)")
    rows[-1].set_xlabel("discounted return")
    return figure


def _opening(run: FinishedRun, networks: list[Network]) -> tuple[str, Network, Inputs] | None:
    """The first agent of these networks that acts as an episode starts, and what it is given."""
    with closing(run.make_env()) as env:
        env.reset()
        for network in networks:
            for seat in np.flatnonzero(env.acting[0]).tolist():
                if (agent := env.spec.agents[seat]) in network.spec.agents:
                    group, index = env.spec.place_of(seat)
                    arrays = (
                        env.observation[group][:1, index].copy(),
                        env.mask[group][:1, index].copy(),
                        np.array([network.spec.agents.index(agent)]),
                        np.zeros((1, network.memory_size), np.float32),
                    )
                    return agent, network, Inputs(*network.tensors(*arrays))
    return None


def _bin_edges(values: np.ndarray, weights: np.ndarray, on_grid: bool) -> np.ndarray:
    """Around where the mass lies; one bin for each atom of a grid."""
    likely = values[weights > 1e-3 * weights.max()]
    if on_grid:
        step = values[0, 1] - values[0, 0]
        return np.arange(likely.min() - step / 2, likely.max() + step, step)
    return np.histogram_bin_edges(likely, BINS)
