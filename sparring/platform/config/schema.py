"""Every key of a config, with its default and its meaning."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PlainValidator, StringConstraints, model_validator

from sparring.envs.catalog import BUILT_IN
from sparring.envs.registered import creator_of
from sparring.errors import did_you_mean
from sparring.imports import CodeName
from sparring.platform.config.algorithms import (
    as_settings,
    as_table,
    build_algorithm,
    canonical_name,
    replace_checked,
)
from sparring.platform.config.block import Block, ClassName, key, located, named, refusal, spelling
from sparring.platform.config.credentials import masked
from sparring.platform.config.provenance import Provenance
from sparring.platform.config.trees import KeyPath, argument_path, walk
from sparring.policies.algorithms import Algorithm
from sparring.policies.settings import Auto, ModelSettings
from sparring.policies.variables import is_template

DEFAULT_STEPS = 1_000_000
"""Also what schedules run over when `stop` says nothing of how long the run is."""


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _id_as_text(agent: Any) -> Any:
    return str(agent) if isinstance(agent, tuple) else agent


def _tag_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _with_names(block: Any) -> Any:
    """Classes go by their names, under which they are saved."""
    if not isinstance(block, Mapping):
        return block
    return {
        key: canonical_name(value) if key == "name" and value else named(value)
        for key, value in block.items()
    }


def _public(tags: dict[str, str]) -> dict[str, str]:
    """Tags exist to be stored, so a secret in one is dropped at once."""
    return {name: str(masked(text, name)) for name, text in tags.items()}


ONE_OR_MORE = BeforeValidator(_as_list)
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_path_as_text)]
Reference = Text | Callable[..., Any]
AgentId = Annotated[str, BeforeValidator(_id_as_text)]
Arguments = dict[str, Any]


class Stop(Block):
    steps: int | None = key(None, "Environment steps.", ge=1, le=10**15)
    episodes: int | None = key(None, "Finished episodes.", ge=1, le=10**15)
    seconds: float | None = key(None, "Seconds of training, without start-up.", gt=0)
    return_: float | None = key(None, "The learning agents' mean return over the last 100 episodes.")
    metrics: dict[str, float] = key({}, "Any key of `metrics` may be given beside these.")

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in data.items() if name in cls.config_keys()}
        others = {name: value for name, value in data.items() if name not in own}
        for name in (name for name, limit in others.items() if not isinstance(limit, Real)):
            raise refusal(f"must be a known key with a number.{did_you_mean(name, cls.config_keys())}", name)
        return {**own, "metrics": others} if others else own

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.metrics and {self.steps, self.episodes, self.seconds, self.return_} == {None}:
            raise refusal("needs steps, episodes, seconds, return or one of the metrics.")
        return self


class Stage(Block):
    after: Stop = key(..., "When the stage begins; it takes what `stop` takes.")
    env_args: Arguments = key({}, "Arguments that change from then on.")


class PolicyEntry(Block):
    agents: Annotated[list[AgentId], ONE_OR_MORE] = key(..., "Agent ids or glob patterns.")
    fixed: Reference | None = key(None, "An opponent that plays these seats and does not learn.")
    algorithm: Annotated[Arguments | None, BeforeValidator(lambda block: _with_names(as_table(block)))] = key(
        None, "Keys over the top-level `algorithm`; another name starts from that preset."
    )
    model: Annotated[Arguments | None, BeforeValidator(_with_names)] = key(
        None, "Keys over the top-level `model`."
    )

    @model_validator(mode="after")
    def _check_role(self) -> Self:
        if not self.agents:
            raise refusal("names no agent.", "agents")
        if self.fixed is not None and (self.algorithm or self.model):
            raise refusal("is fixed, so it takes no algorithm or model.")
        return self


class SelfPlay(Block):
    opponents: Literal["latest", "pool", "prioritized", "nash"] | ClassName = key(
        "latest", "Whom the policy trains against: itself, or also its snapshots, picked in this way."
    )
    latest_share: float = key(0.5, "With snapshots, the share of episodes played without one.", ge=0, le=1)
    pool_size: int = key(20, "Snapshots that are kept, as opponents and for tournaments.", ge=1, le=1000)
    snapshot_every: int | Auto = key("auto", "Steps between snapshots; auto spreads them over the run.", ge=1)
    exploiters: int = key(
        0, "Policies that are trained afresh, over the run, to beat it and be its opponents.", ge=0, le=1000
    )
    exploiter_steps: int | Auto = key(
        "auto", "The steps of each, on top of `stop`; auto is half the policy's between two.", ge=1, le=10**15
    )
    nash_games: int = key(32, "Games for each entry of the table that nash solves.", ge=1, le=10**5)
    negamax: bool | Auto = key(
        "auto", "Negamax backups for two-player zero-sum games; auto is as the environment declares."
    )
    openings: int | Auto = key(
        "auto",
        "Training games start with up to this many random moves; auto only with nothing hidden.",
        ge=0,
        le=10_000,
    )

    @property
    def uses_pool(self) -> bool:
        return self.opponents != "latest" or bool(self.exploiters)


class Resources(Block):
    runners: int = key(0, "Ray actors that sample; 0 samples in the driver.", ge=0, le=10_000)
    envs_per_runner: int | Auto = key("auto", "Copies of the environment in each runner.", ge=1, le=2**20)
    cpus_per_runner: float = key(1, "CPUs that each runner reserves.", ge=0, le=1024)
    gpus_per_runner: float = key(0, "GPUs that each runner reserves.", ge=0, le=64)
    learners: int = key(0, "Ray actors that learn; 0 learns in the driver.", ge=0, le=1024)
    gpus_per_learner: float | Auto = key("auto", "auto uses a GPU if the network repays it.", ge=0, le=64)
    synchronous: bool | Auto = key("auto", "Sampling and learning take turns, so the run repeats exactly.")
    max_staleness: int = key(2, "Rounds by which a rollout's weights may lag.", ge=0, le=1000)
    env_timeout: float = key(60, "Seconds that one call of the environment may take.", gt=0)
    address: Text | None = key(None, "An existing Ray cluster; RAY_ADDRESS also works.")

    @property
    def overlaps(self) -> bool:
        """Runners sample while the learners learn, so their rollouts may be stale."""
        return bool(self.runners and self.synchronous is not True and self.max_staleness)


class Evaluation(Block):
    every_seconds: float | Auto = key("auto", "Time between evaluations during training.", ge=0)
    episodes: int = key(100, "Episodes in each; 0 turns them off during training.", ge=0, le=10**7)
    against: Annotated[list[Reference], ONE_OR_MORE] = key([], "Opponents to score against.")
    greedy: bool = key(False, "Play the best action instead of sampling.")
    env_args: Arguments = key({}, "Arguments that differ from training.")
    max_steps: int | Auto = key(
        "auto", "An episode is cut off after this many steps; auto cuts only endless ones.", ge=1, le=10**9
    )
    openings: int = key(0, "Games start with this many random moves.", ge=0, le=10_000)


class Checkpoint(Block):
    every_seconds: float = key(60, "Time between checkpoints.", ge=0)
    keep: int = key(3, "How many of the newest are kept.", ge=1)
    replay: bool = key(True, "Save the replay too.")


class Tracking(Block):
    uri: Text | None = key(None, "The MLflow store; else MLFLOW_TRACKING_URI, else SQLite in mlflow.db.")
    experiment: Text | None = key(None, "Else MLFLOW_EXPERIMENT_NAME, else the environment's name.")
    name: Text | None = key(None, "The MLflow run's name; else that of the run folder.")
    tags: Annotated[dict[str, Annotated[str, BeforeValidator(_tag_as_text)]], AfterValidator(_public)] = key(
        {}, "Tags of the MLflow run."
    )

    @model_validator(mode="after")
    def _check_uri(self) -> Self:
        uri = None if is_template(self.uri) else self.uri
        if uri and (uri.startswith("file:") or not ("://" in uri or uri == "databricks")):
            raise refusal(
                "must be a server or a database, as http://host:5000 or sqlite:///mlflow.db.", "uri"
            )
        return self


def _switch(value: Any) -> Any:
    """`tracking: true` is the default block. YAML 1.2 leaves `on` and `off` as text."""
    word = str(value).lower()
    return {} if word in ("true", "on", "yes") else False if word in ("false", "off", "no") else value


def _usual_env(env: Any) -> Any:
    is_ours = isinstance(env, str) and canonical_name(env) in BUILT_IN and not creator_of(env)
    return canonical_name(env) if is_ours else env


class Config(Block):
    env: Annotated[Reference, BeforeValidator(_usual_env)] = key(
        ..., "Name the environment, as in env=CartPole-v1; `sparring list` shows more."
    )
    env_args: Arguments = key({}, "Keyword arguments of the environment.")
    wrappers: Annotated[list[Reference | dict[Reference, Arguments | None]], ONE_OR_MORE] = key(
        [], "`module:callable` or `{module:callable: {arguments}}`, applied in order."
    )
    metrics: dict[str, Literal["sum", "last", "mean", "max", "min"]] = key(
        {}, "Numbers from `info`, and how each is reduced over an episode."
    )
    teams: list[list[AgentId]] | None = key(None, "Agents that are scored together.")
    curriculum: list[Stage] = key([], "Stages that change the environment's arguments.")
    algorithm: Annotated[Algorithm, PlainValidator(lambda block: build_algorithm(block))] = key(
        build_algorithm({}), "A name, or a table with `name` and settings."
    )
    model: Annotated[ModelSettings, PlainValidator(lambda block: replace_checked(ModelSettings(), block))] = (
        key(ModelSettings(), "The network.")
    )
    init: Text | None = key(None, "A run whose weights to start from.")
    policies: Literal["shared", "separate"] | dict[str, PolicyEntry] = key("shared", "Who plays which seats.")
    self_play: SelfPlay = key(SelfPlay(), "How games are played in training.")
    curiosity: float = key(
        0.0, "Weight of the exploration bonus (RND, or counts for tables), in reward units.", ge=0
    )
    hindsight: bool = key(
        False, "Hindsight experience replay (HER): also learn with reached states as goals."
    )
    shaping: Reference | None = key(None, "module:function, a potential over observations.")
    demonstrations: Text | None = key(None, "A .npz file of episodes, as `sparring record` writes.")
    resources: Resources = key(Resources(), "Where sampling and learning run.")
    stop: Stop = key(Stop(steps=DEFAULT_STEPS), "Training ends at whichever comes first.")
    evaluation: Evaluation = key(Evaluation(), "Scoring during training, and the defaults of `evaluate`.")
    checkpoint: Checkpoint = key(Checkpoint(), "Saving during training.")
    tracking: Annotated[Tracking | Literal[False], BeforeValidator(_switch)] = key(
        Tracking(), "MLflow; false turns it off."
    )
    seed: int = key(0, "All randomness derives from it.", ge=0, le=2**32 - 1)
    output: Text | None = key(None, "The run folder, as a path or URI; else a new one under runs/.")
    _provenance: Provenance = Provenance()

    @property
    def provenance(self) -> Provenance:
        return self._provenance

    def with_provenance(self, provenance: Provenance) -> Self:
        config = self.model_copy()
        config._provenance = provenance
        return config

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        """What needs an off-policy algorithm gets one that takes any actions, unless the user chose."""
        block = as_table(data.get("algorithm", {}))
        if (data.get("hindsight") is True or data.get("demonstrations")) and isinstance(block, dict):
            return {**data, "algorithm": {"name": "soft-q", **block}}
        return data

    def algorithm_for(self, policy: str) -> Algorithm:
        entry = self.entries.get(policy)
        return (
            build_algorithm(entry.algorithm, self.algorithm) if entry and entry.algorithm else self.algorithm
        )

    def model_for(self, policy: str) -> ModelSettings:
        entry = self.entries.get(policy)
        return replace_checked(self.model, entry.model) if entry and entry.model else self.model

    @property
    def entries(self) -> dict[str, PolicyEntry]:
        """The table of `policies`; empty for shared and separate."""
        return self.policies if isinstance(self.policies, dict) else {}

    @model_validator(mode="after")
    def _check_policies(self) -> Self:
        if not self.policies:
            raise refusal("is an empty table.", "policies")
        for name in self.entries:
            with located("policies", name, "algorithm"):
                self.algorithm_for(name)
            with located("policies", name, "model"):
                self.model_for(name)
        return self

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        """A run saves only their names."""
        classes: dict[str, Any] = {}
        for _, name in walk(as_tree(self)):
            if (
                isinstance(name, CodeName)
                and name.code
                and classes.setdefault(name, name.code) is not name.code
            ):
                raise refusal(f"has two classes that are called {name}. Give each a name of its own.")
        return self

    @model_validator(mode="after")
    def _check_stops(self) -> Self:
        stops = {f"curriculum.{index}.after": stage.after for index, stage in enumerate(self.curriculum)}
        known = ["steps", "episodes", "seconds", "return", *self.metrics]
        for path, stop in {"stop": self.stop, **stops}.items():
            for name in (name for name in stop.metrics if name not in self.metrics):
                hint = did_you_mean(name, known) or f" It takes {', '.join(known)} or a key of `metrics`."
                raise refusal(f"is not a known key.{hint}", path, name)
        return self

    @model_validator(mode="after")
    def _check_teams(self) -> Self:
        members = [agent for team in self.teams or [] for agent in team]
        if len(set(members)) < len(members) or not all(self.teams or []):
            raise refusal("must not hold an empty team, or an agent twice.", "teams")
        return self


def as_tree(value: Any, path: KeyPath = ()) -> Any:
    """Blocks as the tables that users write. Their own objects stay as they are."""
    if argument_path(path):
        return value
    if isinstance(value, Stop):
        limits = {spelling(name): limit for name, limit in value if name != "metrics" and limit is not None}
        return limits | value.metrics
    if isinstance(value, Block):
        return {spelling(name): as_tree(part, (*path, name)) for name, part in value}
    if dataclasses.is_dataclass(value) and not callable(value):
        return {name: as_tree(part, (*path, name)) for name, part in as_settings(value).items()}
    if type(value) is dict:
        return {name: as_tree(part, (*path, name)) for name, part in value.items()}
    return [as_tree(part, (*path, i)) for i, part in enumerate(value)] if type(value) is list else value
