"""What an algorithm that trains by tree search needs of the game."""

from contextlib import closing

from sparring.envs.protocol import Request
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.rollout.players import rehearse_search, training_player
from sparring.platform.rollout.stages import make_stage
from sparring.policies.networks import Network


def check_search(config: Config, networks: dict[str, Network]) -> None:
    """Raise now what its first search in a runner would."""
    network = next((each for each in networks.values() if each.algorithm.searches), None)
    if network is None:
        return
    if config.curiosity or config.shaping:
        raise InputError(
            f"{network.algorithm.name} searches with the game's own rewards, so it takes no curiosity or "
            "shaping."
        )
    for stage in range(len(config.curriculum) + 1):
        with closing(make_stage(config, stage, Request(1, config.seed))) as env:
            if training_player(network, networks, env.spec).needs_states:
                rehearse_search(env)
