"""What the defaults need to know of one policy's share of the environment."""

from dataclasses import dataclass

import numpy as np

from sparring.envs.protocol import Group
from sparring.envs.spaces import ObservationLayout, Space
from sparring.platform.config import Config
from sparring.platform.planning import lineup
from sparring.platform.planning.survey import Survey, expected_steps
from sparring.policies.networks.encoders import pooled
from sparring.policies.networks.preprocessor import SMALLEST_PICTURE, image_of


@dataclass(frozen=True)
class Workload:
    observation: Space
    action: Space
    decisions: float
    """For each step of the environment."""
    reward: float
    """The size of one decision's reward under random play."""
    vectorised: bool
    frames: int
    seen: np.ndarray
    """Rows of some observations under random play."""
    steps: int
    """How long the run is expected to be."""
    time_limit: float
    """The steps after which every episode is cut, or infinity."""

    @property
    def row_bytes(self) -> int:
        layout = ObservationLayout(self.observation)
        return layout.width * layout.dtype.itemsize + 64

    @property
    def side(self) -> int:
        """The shorter side of its largest image, as convolutions meet it; 0 if it has none."""
        images = [image for _, leaf in self.observation.leaves if (image := image_of(leaf))]
        return max((min(i.height // pooled(i)[0], i.width // pooled(i)[1]) for i in images), default=0)

    @property
    def is_visual(self) -> bool:
        return self.side >= SMALLEST_PICTURE

    @property
    def is_plentiful(self) -> bool:
        """Steps are cheap and there will be millions, so fresh ones beat passes over old ones."""
        return self.vectorised and self.steps >= 2_000_000


def workload_of(config: Config, surveys: list[Survey], group: Group, agents: tuple[str, ...]) -> Workload:
    first, seats = surveys[0], lineup.seats_of(surveys[0].spec, agents)
    # Where seats take turns, only the first has moved when an episode starts.
    decisions = max(
        max(each.acting[own].sum(), len(own) / len(each.spec.agents))
        for each in surveys
        if (own := lineup.seats_of(each.spec, agents))
    )
    reward = first.reward[seats].sum() / decisions
    return Workload(
        group.observation,
        group.action,
        float(decisions),
        float(reward),
        first.spec.vectorised,
        first.spec.frames,
        first.seen[first.spec.place_of(seats[0])[0]]
        if seats
        else ObservationLayout(group.observation).empty(0),
        expected_steps(config, first),
        first.time_limit,
    )
