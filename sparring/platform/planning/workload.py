"""What the defaults need to know of one policy's share of the environment."""

from sparring.envs.protocol import Group
from sparring.envs.spaces import ObservationLayout
from sparring.platform.config import Config
from sparring.platform.planning.survey import Survey, expected_steps
from sparring.platform.rollout import lineup
from sparring.policies.algorithms.workload import GameKind, Workload
from sparring.policies.networks.preprocessor import SMALLEST_IMAGE, SMALLEST_PICTURE
from sparring.policies.networks.size import image_side


def workload_of(
    config: Config, surveys: list[Survey], group: Group, agents: tuple[str, ...], game: GameKind | None
) -> Workload:
    first, seats = surveys[0], lineup.seats_of(surveys[0].spec, agents)
    # Where seats take turns, only the first has moved when an episode starts.
    decisions = max(
        max(each.acting[own].sum(), len(own) / len(each.spec.agents))
        for each in surveys
        if (own := lineup.seats_of(each.spec, agents))
    )
    reward = first.reward[seats].sum() / decisions
    side, board = image_side(group.observation), first.spec.board
    seen = (
        first.seen[first.spec.place_of(seats[0])[0]]
        if seats
        else ObservationLayout(group.observation).empty(0)
    )
    return Workload(
        observation=group.observation,
        action=group.action,
        decisions=float(decisions),
        reward=float(reward),
        vectorised=first.spec.vectorised,
        frames=first.spec.frames,
        seen=seen,
        side=side,
        is_visual=side >= SMALLEST_PICTURE,
        steps=expected_steps(config, first),
        time_limit=first.time_limit,
        stop={key: limit for key in ("steps", "episodes", "seconds") if (limit := getattr(config.stop, key))},
        runners=config.resources.runners,
        learners=config.resources.learners,
        curiosity=config.curiosity,
        stale_rollouts=config.resources.overlaps,
        game=game,
        board=list(board) if board and min(board[1:]) >= SMALLEST_IMAGE else None,
        episode_length=first.episode_length,
        stakes=first.stakes,
    )
