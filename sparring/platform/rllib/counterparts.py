"""RLlib's settings that stand for Sparring's keys, with the conversions between their units."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from sparring.errors import InputError
from sparring.platform.config.schema import DEFAULT_STEPS

Keys = Mapping[str, Any]
"""Values by Sparring's dotted keys, or by RLlib's names."""
NO_CLIPPING, WHOLE_BATCH = 1e30, 2**20
RLLIB_SUPPORT = (-10.0, 10.0)
PLAIN, PRIORITIZED = "EpisodeReplayBuffer", "PrioritizedEpisodeReplayBuffer"


@dataclass(frozen=True)
class Counterpart:
    key: str
    write: Callable[[Any, Keys], Any] = lambda value, keys: value
    """From RLlib's value to the key's, or to `Several`. `keys` are those in force and the given settings."""
    read: Callable[[Any, Keys], Any] = lambda value, keys: value
    """From the key's value to RLlib's."""
    applies: Callable[[Keys], bool] = lambda keys: True
    needs: tuple[str, ...] = ()
    """Keys that the conversion depends on. If one is auto, the run is planned first to decide it."""
    stage: int = 1
    """Each stage sees the results of the earlier ones."""

    def fits(self, keys: Keys) -> bool:
        has_all = all(key in keys for key in (self.key, *self.needs))
        return self.stage == 0 or (has_all and self.applies(keys))


class Several(dict[str, Any]):
    """Any number of keys, in place of the counterpart's one."""


def _replays(keys: Keys) -> bool:
    return "algorithm.steps_per_update" in keys and keys.get("algorithm.lambda") is None


def _learners(keys: Keys) -> int:
    return max(keys["resources.learners"], 1)


def _copies(keys: Keys) -> int:
    return keys["resources.envs_per_runner"] * max(keys["resources.runners"], 1)


def _per_learner(key: str, applies: Callable[[Keys], bool] = lambda keys: True) -> Counterpart:
    """RLlib gives each learner's part, and the key is the total."""

    def write(size: int | None, keys: Keys) -> Any:
        if size is None:
            return WHOLE_BATCH if key == "algorithm.minibatch" and not _replays(keys) else Several()
        return size * _learners(keys)

    return Counterpart(key, write, lambda size, keys: -(-size // _learners(keys)), applies)


def _run_steps(keys: Keys) -> int | None:
    """The steps that schedules run over; None if they run over episodes or seconds."""
    return None if {"stop.episodes", "stop.seconds"} & keys.keys() else keys.get("stop.steps", DEFAULT_STEPS)


def _in_shares(schedule: Any, keys: Keys) -> Any:
    """[timestep, value] points as [share of the run, value]. Sparring's own forms stay as they are."""
    if np.ndim(schedule) != 2:
        return Several() if schedule is None else schedule
    times, values = np.array(schedule, float).T
    if times.max() <= 1:
        return schedule
    if (np.diff(times) < 0).any():
        raise InputError("The timesteps of a schedule must rise.")
    if (steps := _run_steps(keys)) is None:
        raise InputError("A schedule in timesteps needs a `stop` in steps, without episodes or seconds.")
    points = [
        (time / steps, value)
        for time, value in zip(times.tolist(), values.tolist(), strict=True)
        if time < steps
    ]
    return [*points, (1.0, float(np.interp(steps, times, values)))]


def _in_timesteps(schedule: Any, keys: Keys) -> Any:
    if not isinstance(schedule, list) or (steps := _run_steps(keys)) is None:
        return schedule
    even = zip(np.linspace(0, 1, len(schedule)), schedule, strict=True)
    return [[round(share * steps), value] for share, value in (schedule if np.ndim(schedule) == 2 else even)]


def _steps_per_update(intensity: float | None, keys: Keys) -> float:
    """Without an intensity, RLlib makes one update for each round."""
    return keys["algorithm.minibatch"] / intensity if intensity else keys["algorithm.batch"]


def _head(atoms: int, keys: Keys) -> Several:
    if atoms == 1:
        return Several({"algorithm.head": "scalar"})
    head = "categorical" if keys["algorithm.head"] == "scalar" else keys["algorithm.head"]
    return Several({"algorithm.head": head, "algorithm.atoms": atoms})


def _support(_: Any, keys: Keys) -> Any:
    now = RLLIB_SUPPORT if keys["algorithm.support"] == "auto" else keys["algorithm.support"]
    given = keys.get("v_min", "auto"), keys.get("v_max", "auto")
    return [end if own == "auto" else own for own, end in zip(given, now, strict=True)]


def _is_prioritized(kind: Any, keys: Keys) -> bool:
    name = getattr(kind, "__name__", kind).rpartition(".")[2]
    if name.replace("MultiAgent", "").replace("Episode", "").replace("Prioritized", "") != "ReplayBuffer":
        raise InputError(f'Replay is "{PLAIN}" or "{PRIORITIZED}".')
    return "Prioritized" in name


def _convolutions(filters: Any, keys: Keys) -> Any:
    """RLlib pads to keep the size ("same"), unless a layer says "valid"."""

    def layer(channels: int, kernel: Any, stride: Any, padding: str = "same") -> dict[str, int]:
        if np.ptp(kernel) or np.ptp(stride):
            raise InputError("Kernels and strides must be square.")
        kernel, stride = int(np.max(kernel)), int(np.max(stride))
        zeros = 0 if padding == "valid" else max(kernel - stride + 1, 0) // 2
        return {"channels": channels, "kernel": kernel, "stride": stride, "padding": zeros}

    return "auto" if filters is None else [layer(*each) for each in filters]


def _filters(layers: Any, keys: Keys) -> list[list[Any]]:
    return [[x["channels"], x["kernel"], x["stride"], "same" if x["padding"] else "valid"] for x in layers]


def _clips_rewards(clips: Any, keys: Keys) -> Several:
    if clips is not None and (str(keys["env"]).startswith("ALE/") or "NoFrameskip" in str(keys["env"])):
        return Several({"env_args.clip_rewards": clips})
    if clips:
        raise InputError("Only Atari's rewards are clipped. Clip others in one of the `wrappers`.")
    return Several()


def _module(spec: Any, keys: Keys) -> Several:
    """Its `model_config` is translated with that of the config."""
    if spec is None:
        return Several()
    if not isinstance(spec, RLModuleSpec):
        raise InputError("Give an RLModuleSpec, or one for each policy in a MultiRLModuleSpec.")
    read = ("module_class", "model_config")
    if others := [name for name, value in vars(spec).items() if name not in read and value]:
        raise InputError(f"Only module_class and model_config are used. Leave out {', '.join(others)}.")
    return Several({"model.module": spec.module_class} if spec.module_class else {})


def _one_of(key: str, choices: dict[Any, Any]) -> Counterpart:
    def write(value: Any, keys: Keys) -> Any:
        if value not in choices:
            raise InputError(f"It must be {' or '.join(map(repr, choices))}.")
        return choices[value]

    inverse = {own: theirs for theirs, own in choices.items()}
    return Counterpart(key, write, lambda value, keys: inverse.get(value, "auto"))


def _table(key: str) -> Counterpart:
    return Counterpart(key, lambda table, keys: dict(table) or Several(), stage=0)


_OF_THE_RUN = {
    "num_env_runners": "resources.runners",
    "num_envs_per_env_runner": "resources.envs_per_runner",
    "num_cpus_per_env_runner": "resources.cpus_per_runner",
    "num_gpus_per_env_runner": "resources.gpus_per_runner",
    "num_learners": "resources.learners",
    "num_gpus_per_learner": "resources.gpus_per_learner",
    "evaluation_duration": "evaluation.episodes",
}
_AS_THEY_ARE = {
    "gamma": "algorithm.gamma",
    "clip_param": "algorithm.clip",
    "use_critic": "algorithm.baseline",
    "n_step": "algorithm.n_step",
    "double_q": "algorithm.double",
    "twin_q": "algorithm.double",
    "dueling": "algorithm.dueling",
    "num_steps_sampled_before_learning_starts": "algorithm.warmup",
    "store_buffer_in_checkpoints": "checkpoint.replay",
    "replay_buffer_config.capacity": "algorithm.replay",
    "model_config.fcnet_hiddens": "model.hidden",
    "model_config.fcnet_activation": "model.activation",
    "model_config.fcnet_use_layernorm": "model.layer_norm",
    "model_config.max_seq_len": "algorithm.sequence",
}
_SCHEDULES = {"lr": "algorithm.lr", "entropy_coeff": "algorithm.entropy", "epsilon": "algorithm.epsilon"}
_CONVERTED: dict[str, Counterpart | list[Counterpart]] = {
    "env": Counterpart("env", lambda env, keys: Several() if env is None else env, stage=0),
    "env_config": _table("env_args"),
    "evaluation_config.env_config": _table("evaluation.env_args"),
    "evaluation_config.explore": _one_of("evaluation.greedy", {True: False, False: True}),
    "seed": Counterpart("seed", lambda seed, keys: secrets.randbits(32) if seed is None else seed, stage=0),
    "clip_rewards": Counterpart("env", _clips_rewards, lambda env, keys: keys.get("env_args.clip_rewards")),
    "rl_module_spec": Counterpart("model.module", _module, lambda module, keys: None, stage=0),
    "grad_clip": Counterpart(
        "algorithm.max_grad_norm",
        lambda norm, keys: NO_CLIPPING if norm in (None, np.inf) else norm,
        lambda norm, keys: None if norm >= NO_CLIPPING else norm,
    ),
    "num_epochs": Counterpart(
        "algorithm.epochs", lambda epochs, keys: Several() if epochs == 1 and _replays(keys) else epochs
    ),
    "minibatch_size": _per_learner("algorithm.minibatch"),
    "train_batch_size": [
        Counterpart("algorithm.minibatch", applies=_replays),
        Counterpart("algorithm.batch"),
    ],
    "train_batch_size_per_learner": [
        _per_learner("algorithm.minibatch", _replays),
        _per_learner("algorithm.batch"),
    ],
    "rollout_fragment_length": Counterpart(
        "algorithm.batch",
        lambda length, keys: length * _copies(keys),
        lambda batch, keys: -(-batch // _copies(keys)),
        needs=("resources.envs_per_runner",),
        stage=2,
    ),
    # For Q-learning, a lambda in place of null would turn replay off.
    "lambda_": Counterpart("algorithm.lambda", applies=lambda keys: keys["algorithm.lambda"] is not None),
    "use_gae": Counterpart(
        "algorithm.lambda",
        lambda uses, keys: Several() if uses else 1.0,
        lambda lambda_, keys: lambda_ < 1,
        lambda keys: "algorithm.baseline" in keys,
    ),
    "training_intensity": Counterpart(
        "algorithm.steps_per_update",
        _steps_per_update,
        lambda steps, keys: keys["algorithm.minibatch"] / steps,
        needs=("algorithm.minibatch", "algorithm.batch"),
        stage=3,
    ),
    "target_network_update_freq": Counterpart(
        "algorithm.target_every",
        lambda steps, keys: round(steps / keys["algorithm.steps_per_update"]) or 1,
        lambda updates, keys: round(updates * keys["algorithm.steps_per_update"]),
        needs=("algorithm.steps_per_update",),
        stage=4,
    ),
    "num_atoms": Counterpart(
        "algorithm.atoms", _head, lambda atoms, keys: 1 if keys["algorithm.head"] == "scalar" else atoms
    ),
    "v_min": Counterpart("algorithm.support", _support, lambda ends, keys: ends[0]),
    "v_max": Counterpart("algorithm.support", _support, lambda ends, keys: ends[1]),
    "target_entropy": Counterpart(
        "algorithm.target_entropy", lambda entropy, keys: Several() if entropy is None else entropy
    ),
    # A temperature beside `target_entropy: auto` would stay fixed, and RLlib goes on to learn it.
    "initial_alpha": Counterpart("algorithm.temperature", needs=("algorithm.target_entropy",), stage=2),
    "replay_buffer_config.type": Counterpart(
        "algorithm.prioritized", _is_prioritized, lambda is_on, keys: PRIORITIZED if is_on else PLAIN
    ),
    "observation_filter": _one_of("model.scale_observations", {"NoFilter": False, "MeanStdFilter": "all"}),
    "model_config.use_lstm": _one_of("model.memory", {False: "none", True: "gru"}),
    "model_config.conv_filters": Counterpart("model.conv", _convolutions, _filters),
}
COUNTERPARTS: dict[str, list[Counterpart]] = {
    **{name: [Counterpart(key, stage=0)] for name, key in _OF_THE_RUN.items()},
    **{name: [Counterpart(key)] for name, key in _AS_THEY_ARE.items()},
    **{name: [Counterpart(key, _in_shares, _in_timesteps)] for name, key in _SCHEDULES.items()},
    **{name: each if isinstance(each, list) else [each] for name, each in _CONVERTED.items()},
}
"""Of a setting's counterparts, the first that fits the algorithm holds. A dot leads into a table."""
STAGES = sorted({each.stage for choices in COUNTERPARTS.values() for each in choices})


def counterpart_of(name: str, keys: Keys) -> Counterpart | None:
    return next((each for each in COUNTERPARTS[name] if each.fits(keys)), None)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def value_in_force(name: str, keys: Keys) -> Any:
    """In RLlib's units. It is "auto" until it is decided, and None if the algorithm has no such setting."""
    if (counterpart := counterpart_of(name, keys)) is None:
        return None
    if any(is_auto(keys[key]) for key in (counterpart.key, *counterpart.needs)):
        return "auto"
    return counterpart.read(keys[counterpart.key], keys)
