"""The paths of a soft policy in `multi-goal`, over its Q landscape."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from sparring.envs.builtin.multi_goal import EDGE, GOAL_RADIUS, GOALS, LONGEST_EPISODE
from sparring.platform.reports.figures import new_figure
from sparring.platform.reports.pictures.finished_run import FinishedRun
from sparring.policies.policy import Policy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATHS, DRAWS = 60, 100
CLOSE_UPS = ((-2.5, 0.0), (0.0, 0.0), (2.5, 2.5))


def picture(run: FinishedRun) -> Figure | None:
    is_soft = all(network.assesses_given_actions for network in run.networks.values())
    if run.plan.config.env != "multi-goal" or run.plan.config.wrappers or not is_soft:
        return None
    policy, figure = Policy(run.networks), new_figure(8.4, 6.0)
    panels = figure.subplot_mosaic([["paths", str(each)] for each in CLOSE_UPS], width_ratios=[3.4, 1])

    axes, positions, actions = panels["paths"], _grid(EDGE, 21), _grid(1, 9)
    best = np.apply_along_axis(
        lambda position: policy.q_values(position, actions=actions).max(), 2, positions
    )
    figure.colorbar(axes.contourf(*positions.T, best.T, 20), location="left", label="highest Q", shrink=0.8)
    axes.plot(*_paths(run, policy.fork(0)), color="tab:red", linewidth=0.7, alpha=0.7)
    rim = GOAL_RADIUS * np.exp(1j * np.linspace(0, 2 * np.pi, 50))
    for x, y in GOALS.values():
        axes.plot(x + rim.real, y + rim.imag, color="black")
    axes.set(title=f"{PATHS} episodes", aspect="equal")

    for position in CLOSE_UPS:
        axes, actions = panels[str(position)], _grid(1, 31)
        axes.contourf(*actions.T, policy.q_values(np.array(position), actions=actions).T, 20)
        draws = policy.fork(0).act_batch(np.tile(position, (DRAWS, 1)))
        axes.scatter(draws[:, 0], draws[:, 1], s=3, color="tab:red")
        axes.set_title(f"Q at {position}", fontsize="small")
        axes.set(aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    return figure


def _grid(edge: float, side: int) -> np.ndarray:
    """[side, side, 2]"""
    line = np.linspace(-edge, edge, side)
    return np.stack(np.meshgrid(line, line), -1)


def _paths(run: FinishedRun, policy: Policy) -> np.ndarray:
    """[coordinate, time, episode]. An episode that has ended stays where it did."""
    with closing(run.make_env(PATHS)) as env:
        env.reset()
        positions, has_ended = [env.observation[0][:, 0].copy()], np.zeros((PATHS, 1), bool)
        for _ in range(LONGEST_EPISODE):
            env.step([policy.act_batch(positions[-1])[:, None]])
            positions.append(np.where(has_ended, positions[-1], env.final_observation[0][:, 0]))
            if (has_ended := has_ended | env.done[:, None]).all():
                break
    return np.stack(positions).transpose(2, 0, 1)
