import numpy as np
import pytest

from sparring.envs.protocol import Symmetry
from sparring.policies.trainers.mirroring import Mirror


def test_a_turn_that_is_not_its_own_inverse_moves_every_column_alike():
    stones, first = np.tile(np.float32([5, 6, 7]), (1, 2, 1)), np.tile([True, False, False], (1, 2, 1))
    fields = {"observation": stones, "mask": first, "action": np.zeros((1, 2, 1), int), "prior": stones / 10}
    Mirror([Symmetry((1, 2, 0), (1, 2, 0))], ["prior"])(fields)
    assert fields["observation"].tolist() == [[[6, 7, 5], [5, 6, 7]]]
    assert fields["action"].ravel().tolist() == fields["mask"].argmax(-1).ravel().tolist() == [2, 0]
    np.testing.assert_allclose(fields["prior"], fields["observation"] / 10)


@pytest.mark.parametrize("algorithm", ["ppo", "soft-q-lambda"])
def test_both_families_learn_from_images_in_which_the_move_is_legal(rollouts, algorithm):
    plan, (rollout,) = rollouts("tic-tac-toe", 16, 1, copies=8, algorithm=algorithm)
    ((name, network),) = plan.networks().items()
    transitions = rollout.transitions[name]
    rows = np.flatnonzero(transitions.ready)[None, None]
    fields = plan.trainer(name, network, 0).gather(transitions, rows, np.ones(rows.shape, bool))
    boards, actions = fields["observation"][0].reshape(-1, 9, 2), fields["action"].ravel()
    assert (actions != transitions.action[rows].ravel()).mean() > 0.5
    assert not boards[np.arange(len(boards)), actions].any()
    assert (fields["mask"][0] == ~boards.any(2)).all()
