"""What a picture may look at, and the sheet that it is drawn on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.plan import Plan
from sparring.platform.planning.stages import make_stage
from sparring.platform.runs import RunFolder
from sparring.policies.networks import Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Subject:
    """A run that has just finished."""

    plan: Plan
    networks: dict[str, Network]
    folder: RunFolder

    def make_env(self, copies: int = 1) -> BatchedEnv:
        """The environment as training began with it. The caller closes it."""
        config = self.plan.config
        return make_stage(config, 0, Request(copies, config.seed))


def sheet(width: float = 6.4, height: float = 4.0) -> Figure:
    """An empty figure, in inches. Only a run that has a picture waits for matplotlib to load."""
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def literal(text: object) -> str:
    """A user's text as a label: matplotlib reads what lies between dollar signs as a formula."""
    return str(text).replace("$", r"\$")
