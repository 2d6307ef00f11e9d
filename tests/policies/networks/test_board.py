import numpy as np
import pytest
import torch
from gymnasium import spaces

from sparring.envs.adapters.rows import describe_space
from sparring.envs.spaces import Space
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.experience import Inputs
from sparring.policies.networks import build_network
from sparring.policies.networks.board import board_in
from sparring.policies.settings import Convolution, ModelSettings, fill
from sparring.policies.spec import PolicySpec

HEIGHT, WIDTH = 7, 9
TOWER = [Convolution(4, 3, 1, 1), Convolution(4, 3, 1, 1), Convolution(2, 1)]


def network_on(shape, actions, name="dqn"):
    return network_for(Space.box(0, 1, shape), actions, name)


def network_for(observation, actions, name="dqn"):
    board = board_in(observation) or [2, HEIGHT, WIDTH]
    model = ModelSettings(
        hidden=[8], conv=TOWER, board=board, activation="relu", layer_norm=False, scale_observations=False
    )
    algorithm = fill(PRESETS[name], temperature=0.0)
    spec = PolicySpec(("a", "b"), observation, Space.discrete(actions), False, algorithm, model)
    return build_network(spec, 0)


def seen(*boards, seat=0):
    rows, count = torch.tensor(np.reshape(boards, (len(boards), -1))).float(), len(boards)
    return Inputs(
        rows, torch.ones(count, 0, dtype=torch.bool), torch.full((count,), seat), torch.ones(count, 0)
    )


def stone_at(row, column):
    board = np.zeros((2, HEIGHT, WIDTH))
    board[1, row, column] = 1
    return board


@pytest.mark.parametrize(("per_cell", "passes"), [(1, 0), (1, 1), (3, 0)])
def test_the_spatial_head_moves_its_outputs_with_a_stone(per_cell, passes):
    network = network_on((2 * HEIGHT * WIDTH,), HEIGHT * WIDTH * per_cell + passes)
    torch.nn.init.zeros_(network.head.layer.weight)
    q = network.q_values(seen(stone_at(3, 3), stone_at(3, 5), stone_at(3, 3) * 0)).detach()
    here, there, empty = q[:, : q.shape[1] - passes].view(3, HEIGHT, WIDTH, per_cell)
    here, there = here - empty, there - empty
    assert (here[3, 3] - here[0, 8]).abs().max() > 1e-5
    torch.testing.assert_close(here[:, 1:6] - here[0, 8], there[:, 3:8] - there[0, 0])


def test_planes_may_come_first_or_last_and_each_seat_reads_them_its_own_way():
    first, last = (network_on(shape, 63) for shape in ((2, HEIGHT, WIDTH), (HEIGHT, WIDTH, 2)))
    board = np.random.default_rng(0).integers(2, size=(2, HEIGHT, WIDTH))
    torch.testing.assert_close(first.q_values(seen(board)), last.q_values(seen(np.moveaxis(board, 0, 2))))
    torch.nn.init.zeros_(first.head.layer.weight)
    assert not torch.allclose(first.q_values(seen(board)), first.q_values(seen(board, seat=1)))


def test_a_board_of_choices_has_a_plane_for_each():
    space = describe_space(spaces.MultiDiscrete(np.full((HEIGHT, WIDTH), 3)), "board")
    choices, planes = network_for(space, 63), network_on((HEIGHT, WIDTH, 3), 63)
    board = np.random.default_rng(0).integers(3, size=(HEIGHT, WIDTH))
    torch.testing.assert_close(choices.q_values(seen(board)), planes.q_values(seen(np.eye(3)[board])))


def test_a_flat_array_of_the_boards_size_is_not_taken_for_it():
    space = Space.dict_of({"allowed": Space.box(0, 1, (63,)), "board": Space.box(0, 1, (HEIGHT, WIDTH))})
    assert network_for(space, 63).torso.encoder.leaf == 1


@pytest.mark.parametrize(("name", "tolerance"), [("dqn", 1e-5), ("qr-dqn", 1e-5), ("c51", 0.03)])
def test_a_wider_range_keeps_the_spatial_heads_predictions(name, tolerance):
    network, boards = network_on((2, HEIGHT, WIDTH), 63, name), seen(stone_at(1, 1))
    with torch.no_grad():
        weight = network.head.spatial.layer.weight
        weight.copy_(torch.linspace(-3, 3, len(weight))[:, None].expand_as(weight) + 1)
        before = network.q_values(boards)
        network.head.move_range(0.1, 1.3, keep_predictions=True)
        assert before.std() > 2 * tolerance
        torch.testing.assert_close(network.q_values(boards), before, atol=tolerance, rtol=0)
