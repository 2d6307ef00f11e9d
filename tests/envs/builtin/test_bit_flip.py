import numpy as np

from sparring.envs.builtin.bit_flip import BitFlip
from sparring.envs.protocol import Request
from sparring.envs.spaces import ObservationLayout


def test_flipping_the_wrong_bits_succeeds_and_flipping_one_bit_runs_out_of_time():
    env = BitFlip(Request(seed=1, metrics=("is_success",)), bits=8)
    layout = ObservationLayout(env.spec.groups[0].observation)
    env.reset()
    seen = layout.unpack(env.observation[0][0, 0])
    assert (seen["observation"] == seen["achieved_goal"]).all()
    wrong, rewards = np.flatnonzero(seen["achieved_goal"] != seen["desired_goal"]), []
    for bit in wrong:
        env.step([np.full((1, 1, 1), bit)])
        rewards.append(env.reward.item())
    assert (rewards, env.terminated.item(), env.info.item()) == ([-1] * (len(wrong) - 1) + [0], True, 1)

    start = env.observation[0].copy()
    for _ in range(8):
        env.step([np.zeros((1, 1, 1), int)])
    assert (env.truncated.item(), env.info.item()) == (True, 0)
    np.testing.assert_array_equal(env.final_observation[0], start)


def test_no_episode_starts_at_its_goal():
    env = BitFlip(Request(copies=100), bits=1)
    env.reset()
    assert (env.observation[0][..., 0] != env.observation[0][..., 1]).all()
