"""What a pool of opponents needs."""

from sparring.envs.protocol import EnvSpec
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.planning.memory import require_room
from sparring.platform.rollout.lineup import two_sides
from sparring.policies.networks import Network


def check_pool(config: Config, spec: EnvSpec, networks: dict[str, Network]) -> None:
    self_play = config.self_play
    if two_sides(config, spec) is None:
        if self_play.uses_pool:
            key = "exploiters" if self_play.exploiters else f"opponents={self_play.opponents}"
            raise InputError(f"self_play.{key} needs at least two teams that learn, and this run has one.")
        return
    for algorithm in (each.algorithm for each in networks.values() if self_play.exploiters):
        if algorithm.searches:
            raise InputError(
                f"self_play.exploiters cannot be trained by {algorithm.name}: its search assumes that the "
                "other side plays its best, and so finds none of that side's faults."
            )
    snapshot = sum(tensor.nbytes for network in networks.values() for tensor in network.state_dict().values())
    require_room(
        {
            "self_play.pool_size": self_play.pool_size * snapshot,
            "self_play.exploiters": self_play.exploiters * snapshot,
        }
    )
