"""Environments by their Gymnasium, Atari or PettingZoo id."""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from sparring.envs.adapters.copy import LIBRARIES, ApiViolation
from sparring.envs.factories import call, parameters
from sparring.errors import InputError, not_installed

ATARI_FRAMES, MOST_NOOPS = 4, 30
OWN_PREPROCESSING = "For other observations, give a function that builds the environment."

# Without a render mode it never draws, and its observations stay black.
_NEEDED_ARGS = {"cooperative_pong": {"render_mode": "rgb_array"}}

_INSTALL = {
    "pettingzoo.classic": ["pettingzoo[classic]"],
    "pettingzoo.butterfly": ["pettingzoo[butterfly]"],
    "pettingzoo.sisl": ["pettingzoo[sisl]"],
    "pettingzoo.atari": ["pettingzoo[atari]"],
    "gymnasium.envs.box2d": ["box2d-py==2.3.8", "pygame-ce"],
    "gymnasium.envs.mujoco": ["gymnasium[mujoco]"],
    "gymnasium.envs.phys2d": ["gymnasium[jax]"],
    "gymnasium.envs.tabular": ["gymnasium[jax]"],
    "ale_py": ["ale-py", "opencv-python-headless"],
}
# Box2D has no wheel for Python 3.14, and its build does not declare that it needs SWIG.
_NEED_SWIG = {"pettingzoo.sisl", "gymnasium.envs.box2d"}


@dataclass(frozen=True)
class Registered:
    id: str
    entry_point: Any
    create: Callable[..., Any]
    create_vector: Callable[..., Any] | None = None
    """A native VectorEnv that is known to play exactly like the single environment."""
    traits: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the spec that hold for it."""
    own_args: tuple[str, ...] = ()
    """Those of `env_args` that Sparring obeys itself."""

    def make(self, env_args: Mapping[str, Any], copies: int | None = None) -> Any:
        """One environment, or with `copies` the native vector form."""
        create = (
            partial(self.create_vector, num_envs=copies) if self.create_vector and copies else self.create
        )
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*precision lowered by casting")
                given = {key: value for key, value in env_args.items() if key not in self.own_args}
                return call(create, given, f"The environment {self.id}", [*self.parameters(), *self.own_args])
        except InputError:
            raise
        except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
            for module, requirements in _INSTALL.items():
                if self._module.startswith(module):
                    raise not_installed(self.id, *requirements, needs_swig=module in _NEED_SWIG) from error
            raise
        except (AssertionError, LookupError, TypeError, ValueError, gymnasium.error.Error) as error:
            if not env_args or self._module.partition(".")[0] not in LIBRARIES:
                raise
            raise InputError(f"{self.id} refused env_args {sorted(env_args)}: {error!r}") from None

    @property
    def _module(self) -> str:
        entry = self.entry_point
        return entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")

    def parameters(self) -> list[str]:
        creator = (
            load_env_creator(self.entry_point) if isinstance(self.entry_point, str) else self.entry_point
        )
        # PettingZoo's entry points pass everything on to a class called raw_env.
        return parameters(creator) or parameters(getattr(sys.modules.get(self._module), "raw_env", creator))


def find(name: str, env_args: Mapping[str, Any]) -> Registered | None:
    if name not in gymnasium.registry:
        if found := _from_pettingzoo(name):
            return found
        if importlib.util.find_spec("ale_py"):
            importlib.import_module("ale_py")
        elif name.startswith("ALE/") or "NoFrameskip" in name:
            raise not_installed(name, *_INSTALL["ale_py"])
    return _from_gymnasium(gymnasium.registry[name], env_args) if name in gymnasium.registry else None


def is_id(name: str) -> bool:
    return name in gymnasium.registry or _from_pettingzoo(name) is not None


def known_ids() -> list[str]:
    """Those that `find` has come across."""
    return [*gymnasium.registry, *_pettingzoo(with_mpe=True).aec_registry]


def _from_gymnasium(spec: Any, env_args: Mapping[str, Any]) -> Registered:
    create = partial(gymnasium.make, replace(spec, order_enforce=False, disable_env_checker=True))
    if str(spec.entry_point).startswith("ale_py"):
        if not isinstance(clips := env_args.get("clip_rewards", True), bool):
            raise InputError(f"env_args.clip_rewards must be true or false, not {clips!r}.")
        traits: dict[str, Any] = {"clip_rewards": clips}
        if {**spec.kwargs, **env_args}.get("obs_type") != "ram":
            create, traits = partial(_atari, create), traits | {"frames": ATARI_FRAMES}
        return Registered(spec.id, spec.entry_point, create, traits=traits, own_args=("clip_rewards",))
    if (
        str(spec.vector_entry_point).startswith("gymnasium.envs.classic_control")
        and env_args.keys() <= set(parameters(load_env_creator(spec.vector_entry_point)))
        and env_args.get("max_episode_steps", 1) not in (None, -1)  # only the single form knows these
    ):
        vector = partial(gymnasium.make_vec, spec, vectorization_mode="vector_entry_point")
        return Registered(spec.id, spec.entry_point, create, vector, {"vectorised": True})
    return Registered(spec.id, spec.entry_point, create)


def _atari(
    create: Callable[..., Any], frameskip: int = 4, max_episode_steps: int | None = None, **env_args: Any
) -> Any:
    """The preprocessing of Mnih et al. 2015. As Machado et al. 2018 advise, losing a life ends nothing."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    if env_args.get("sound_obs"):
        raise InputError(f"Atari's preprocessing cannot take sound_obs. {OWN_PREPROCESSING}")
    if (kind := env_args.get("obs_type", "grayscale")) != "grayscale":
        ApiViolation(f'obs_type="{kind}" has no effect: the frames are made grey.', OWN_PREPROCESSING).warn()
    # The wrapper reads the screen itself, so the emulator's own observation may as well be the cheapest.
    env = create(**{**env_args, "frameskip": 1, "obs_type": "grayscale"})
    # It starts an episode by repeating action 0, which must therefore be the one that does nothing.
    can_wait = not env_args.get("continuous") and env.unwrapped.get_action_meanings()[0] == "NOOP"
    env = gymnasium.wrappers.AtariPreprocessing(env, MOST_NOOPS * can_wait, frameskip)
    env = gymnasium.wrappers.FrameStackObservation(env, ATARI_FRAMES, padding_type="reset")
    return gymnasium.wrappers.TimeLimit(env, max_episode_steps) if max_episode_steps else env


def _from_pettingzoo(name: str) -> Registered | None:
    pettingzoo = _pettingzoo(with_mpe=name.startswith("mpe/"))
    for api in ("parallel", "aec"):
        try:
            spec = pettingzoo.spec(api, name)
        except pettingzoo.env_registry.exceptions.PettingZooRegistryError:
            continue
        # mpe2 registers closures, which do not tell where they come from.
        is_mpe = spec.namespace == "mpe"
        entry_point = f"mpe2.{spec.name}_v{spec.version}:raw_env" if is_mpe else spec.entry_point
        return Registered(spec.id, entry_point, partial(spec.make, **_NEEDED_ARGS.get(spec.name, {})))
    return None


def _pettingzoo(with_mpe: bool) -> Any:
    if with_mpe:
        importlib.import_module("mpe2")
    return importlib.import_module("pettingzoo")
