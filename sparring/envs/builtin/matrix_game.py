"""A zero-sum game of one simultaneous move: rock-paper-scissors, or any other payoff matrix."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.builtin.arguments import check_openings, number
from sparring.envs.canvas import FAINT, PAPER, YELLOW, Canvas
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space
from sparring.errors import InputError

ROCK_PAPER_SCISSORS = ((0, -1, 1), (1, 0, -1), (-1, 1, 0))
MOST_ACTIONS, MOST_LABELLED = 1000, 20
LARGEST_PAYMENT = 1e12
AGENTS = ("player_0", "player_1")


class MatrixGame(BatchedEnv):
    """player_0 picks a row and player_1 a column. The first is paid that entry, and the second pays it."""

    render_fps = 2

    def __init__(self, request: Request, payoff: Sequence[Sequence[float]] = ROCK_PAPER_SCISSORS) -> None:
        check_openings(request.openings, 1)
        self.payoff = _matrix(payoff)
        rows, columns = map(Space.discrete, self.payoff.shape)
        nothing = Space.box(0, 1, (1,))
        apart = Group((0,), nothing, rows), Group((1,), nothing, columns)
        groups = (Group((0, 1), nothing, rows),) if rows == columns else apart
        super().__init__(EnvSpec(AGENTS, groups, teams=tuple(zip(AGENTS)), vectorised=True), request)

    def reset(self) -> None:
        self.acting[:] = True
        for observation in self.observation:
            observation[:] = 1

    def step(self, actions: Sequence[np.ndarray]) -> None:
        paid = self.payoff[actions[0][:, 0, 0], actions[-1][:, -1, 0]]
        self.reward[:, 0], self.reward[:, 1] = paid, 0.0 - paid
        self.terminated[:] = self.done[:] = True
        if self.request.render:
            self.final_frame = self.render((actions[0][0, 0, 0], actions[-1][0, -1, 0]))

    def render(self, chosen: tuple[int, int] | None = None) -> np.ndarray:
        kinds = np.zeros(self.payoff.shape, int)
        if chosen:
            kinds[chosen[0]] += 1
            kinds[:, chosen[1]] += 1
        canvas = Canvas.of_cells(kinds, [PAPER, FAINT, YELLOW])
        for (row, column), paid in np.ndenumerate(self.payoff[:MOST_LABELLED, :MOST_LABELLED]):
            canvas.text(column + 0.5, row + 0.5, f"{paid:.3g}", 0.25)
        return canvas.pixels()


def _matrix(payoff: object) -> np.ndarray:
    entries = np.array(payoff, object)
    if entries.ndim != 2 or not 1 <= min(entries.shape) <= max(entries.shape) <= MOST_ACTIONS:
        raise InputError(
            f"env_args.payoff must be a list of 1 to {MOST_ACTIONS:,} rows of equal length, "
            "as in [[0, -1, 2], [1, 0, -1], [-2, 1, 0]]."
        )
    return np.array(
        [[number("payoff", x, -LARGEST_PAYMENT, LARGEST_PAYMENT) for x in row] for row in entries]
    )
