"""What kind of game an environment is, and the algorithm and openings that follow from it."""

from __future__ import annotations

from typing import NamedTuple

from sparring.envs.catalog import BUILT_IN
from sparring.envs.spaces import ActionLayout
from sparring.envs.spiel import PREFIX
from sparring.platform.config import Config, PolicyEntry, user_keys
from sparring.platform.config.algorithms import as_settings, build_algorithm
from sparring.platform.config.choices import with_chosen_algorithm
from sparring.platform.planning.survey import Survey, has_game_spaces
from sparring.platform.rollout import lineup
from sparring.policies.algorithms.presets import FOR_GAMES, PRESETS
from sparring.policies.algorithms.workload import GameKind
from sparring.policies.networks import Network

LONGEST_OPENING = 16
_OF_OTHER_KINDS = {
    *("replay", "n_step", "prioritized", "steps_per_update", "warmup", "target_every", "double"),
    *("sampler", "particles", "target_entropy", "mixer", "central"),
}
"""Settings that the games' algorithms have, but that ask for replay, continuous actions or a team."""


class Game(NamedTuple):
    kind: GameKind
    summary: str
    otherwise: str
    """The line of an environment's class that declares the other kind."""

    def describe(self, config: Config) -> str:
        is_library = isinstance(config.env, str) and (config.env in BUILT_IN or config.env.startswith(PREFIX))
        other = FOR_GAMES["hidden" if self.kind == "perfect" else "perfect"]
        otherwise = (
            f"give algorithm={other}" if is_library or not self.otherwise else f"declare {self.otherwise}"
        )
        return f"{self.summary}, trained by {config.algorithm.name}. If it is not, {otherwise}"


def game_of(config: Config, first: Survey) -> Game | None:
    """None unless agents that learn compete in it, by discrete actions."""
    spec, declares = first.spec, 'metadata["{}"] = {}'.format
    if not _may_be_game(config, first):
        return None
    if _wants_negamax(config, first) or (spec.perfect_information and first.takes_turns):
        secrets = 'metadata["hidden_information"] = True' + ' in place of "negamax"' * spec.negamax
        return Game("perfect", "turns with nothing hidden", secrets)
    if not (spec.hidden_information or spec.perfect_information or first.is_contest):
        return None
    if not first.takes_turns:
        return Game("hidden", "simultaneous moves", "")
    is_duel = len(spec.agents) == 2 and first.zero_sum
    opened = declares("negamax", True) if is_duel else declares("hidden_information", False)
    summary = "hidden information" if spec.hidden_information else "turns that may hide information"
    return Game("hidden", summary, opened)


def description(game: Game | None, config: Config, first: Survey) -> str | None:
    """A game of turns that was missed is told so, as it gets the defaults of any environment."""
    if game:
        return game.describe(config)
    if not (first.takes_turns and _may_be_game(config, first)):
        return None
    return (
        f"not taken for one, as random play shows no zero-sum result, so trained by {config.algorithm.name}. "
        'If it is one, declare metadata["hidden_information"] = False, or True'
    )


def _may_be_game(config: Config, first: Survey) -> bool:
    """Rewards are also alike where random play only draws, so a declaration counts for more."""
    competes = _wants_negamax(config, first) or not first.shares_rewards
    return competes and has_game_spaces(first.spec) and lineup.two_sides(config, first.spec) is not None


def _wants_negamax(config: Config, first: Survey) -> bool:
    return first.spec.negamax or config.self_play.negamax is True


def with_algorithm_for(game: Game | None, config: Config, first: Survey, start: dict[str, Network]) -> Config:
    """The game's algorithm, unless the user's own keys, an earlier run or the spaces call for another."""
    if game is None or _is_planned(config) or "algorithm.name" in config.provenance.given:
        return config
    preset, settings, given = PRESETS[FOR_GAMES[game.kind]], as_settings(config.algorithm), user_keys(config)
    own = {key: value for key, value in settings.items() if f"algorithm.{key}" in given}
    fits = (
        build_algorithm(own).name == config.algorithm.name
        and own.keys() <= as_settings(preset).keys() - _OF_OTHER_KINDS
        and not (config.model.module or config.curiosity)
        and not any(entry.algorithm or entry.model for entry in config.entries.values())
        and all(network.spec.algorithm.name == preset.name for network in start.values())
        and not any(preset.unmet_need(ActionLayout(group.action)) for group in first.spec.groups)
    )
    return with_chosen_algorithm(config, build_algorithm(own | {"name": preset.name})) if fits else config


def with_one_policy(game: Game | None, config: Config, first: Survey, start: dict[str, Network]) -> Config:
    """Sides such as "black" and "white" are two families by name, but negamax needs them to be one."""
    spec = first.spec
    is_open = config.policies == "shared" and config.self_play.negamax is not False and len(start) <= 1
    if not (game and _wants_negamax(config, first) and is_open and len(spec.groups) == 1) or _is_planned(
        config
    ):
        return config
    if len(set(map(lineup.family_name, spec.agents))) == 1:
        return config
    return config.model_copy(update={"policies": {"player": PolicyEntry(agents=["*"])}})


def _is_planned(config: Config) -> bool:
    """As that of a run which goes on is."""
    return bool(config.provenance.chosen.keys() - {"algorithm.name"}) or not config.provenance.is_known


def openings_for(game: Game | None, config: Config, first: Survey) -> int:
    """A policy that plays only itself never meets the positions that an opponent's odd moves lead to."""
    if config.self_play.openings != "auto":
        return config.self_play.openings
    if game is None or game.kind != "perfect" or not first.spec.plays_openings:
        return 0
    return min(int(first.episode_length / 2), LONGEST_OPENING)
