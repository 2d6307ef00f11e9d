"""Whether to use negamax backups, in which the next state's value is the opponent's, negated."""

import logging

from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.planning.survey import Survey
from sparring.policies.spec import PolicySpec

logger = logging.getLogger(__name__)


def uses_negamax(config: Config, first: Survey, policy_specs: dict[str, PolicySpec]) -> bool:
    policy_spec = next(iter(policy_specs.values()))
    needs = {
        "two agents that share one policy": len(first.spec.agents) == len(policy_spec.agents) == 2,
        "an algorithm that is not for teams": not policy_spec.algorithm.learns_as_team,
        "a model without memory": policy_spec.model.memory == "none",
        "agents that move in turn": first.takes_turns,
        "rewards that sum to zero": first.zero_sum,
    }
    unmet = [need for need, holds in needs.items() if not holds]
    if config.self_play.negamax == "auto":
        if first.spec.negamax and not first.zero_sum:
            logger.warning(
                'metadata["negamax"] is declared, but rewards do not sum to zero. Training goes without it, '
                'and search will misjudge. Mend the rewards, or declare "hidden_information": False instead.'
            )
        return first.spec.negamax and not unmet
    if config.self_play.negamax and unmet:
        raise InputError(f"self_play.negamax needs {unmet[0]}. Set it to auto or false.")
    return config.self_play.negamax
