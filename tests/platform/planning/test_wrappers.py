import pytest

import sparring
from sparring.errors import InputError

QUIET = {"tracking": False, "evaluation": {"episodes": 0}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "bit-flip", "hindsight": True, "algorithm": "ppo"}, "These do: dqn"),
        ({"env": "gridworld", "hindsight": True}, "achieved_goal and desired_goal"),
        ({"env": "gridworld", "shaping": "math:pi"}, "not a function"),
        ({"env": "gridworld", "shaping": lambda state: None}, "one finite number, but gave None for 0"),
        ({"env": "gridworld", "curiosity": -1}, "curiosity"),
    ],
)
def test_a_wrapper_that_does_not_fit_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        sparring.train(**config, **QUIET)
