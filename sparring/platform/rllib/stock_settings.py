"""RLlib's settings that have no counterpart among Sparring's keys, and what to do instead."""

import inspect
import math
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback

from sparring.errors import InputError

EVENTS = ("algorithm_init", "train_result", "evaluate_start", "evaluate_end", "checkpoint_loaded")
"""The callbacks that are called."""
FOR_TUNE = ("num_cpus_for_main_process", "custom_resources_for_main_process", "placement_strategy")
READ_AS_THEY_ARE = (
    *FOR_TUNE,
    *(f"callbacks_on_{event}" for event in EVENTS),
    "callbacks_class",
    "evaluation_interval",
    "learner_class",
    "learner_config_dict",
    "log_level",
    "log_sys_usage",
)
OF_POLICIES = ("policies", "policy_mapping_fn", "policies_to_train", "algorithm_config_overrides_per_module")
INTERNAL = (
    *("algo_class", "class", "worker_index", "_is_frozen", "_validate_config", "_per_module_overrides"),
    *("_prior_exploration_config", "__stdout_file__", "__stderr_file__", "__trial_info__"),
)
"""RLlib and Tune set these by themselves."""

FIXED: dict[str, tuple[Any, ...]] = {
    "shuffle_batch_per_epoch": (True,),
    "clip_actions": (True, False),
    "disable_env_checking": (False, True),
    "num_cpus_per_learner": ("auto", 1),
    "min_time_s_per_iteration": (None, 0),
    "use_kl_loss": (False,),
    "kl_coeff": (0.0,),
    "vf_loss_coeff": (0.5,),
    "vf_clip_param": (math.inf, None),
    "tau": (1.0,),
    "adam_epsilon": (1e-6,),
    "noisy": (False,),
    "burn_in_len": (0,),
    "categorical_distribution_temperature": (1.0,),
    "_deterministic_loss": (False,),
    "_use_beta_distribution": (False,),
    "replay_buffer_config.alpha": (0.5,),
    "replay_buffer_config.beta": (1.0,),
    "model_config.conv_activation": ("relu",),
    "model_config.head_fcnet_hiddens": ([],),
    "model_config.lstm_use_prev_action": (False,),
    "model_config.lstm_use_prev_reward": (False,),
    **dict.fromkeys(
        [
            *("kl_target", "lr_schedule", "entropy_coeff_schedule", "vf_share_layers", "sigma0", "hiddens"),
            *("before_learn_on_batch", "td_error_loss_fn", "q_model_config", "policy_model_config"),
            *("optimization_config", "actor_lr", "critic_lr", "alpha_lr"),
        ],
        (None,),
    ),
}
"""The values that state what Sparring does, where that is not just the default of AlgorithmConfig.

PPO's, DQN's and SAC's own settings are here too. The first value is the one that is shown.
"""

_ADVICE = {
    "framework_str eager_* *tf_* *tf1* enable_rl_module_and_learner enable_env_runner_and_connector_v2": (
        "Sparring runs on torch, with RLlib's new API stack."
    ),
    "torch_compile_*": "Updates are replayed from tapes instead: see algorithm.compile.",
    "*_connector *_pipeline preprocessor_pref observation_fn *_filter_stats": (
        "Observations are flattened and normalised without connectors. Make other changes in `wrappers`."
    ),
    "observation_space action_space": "The spaces are read from the environment. Leave it out.",
    "normalize_actions": "Actions are always scaled to the environment's bounds.",
    "render_env": "`sparring record` and `sparring play` show a trained policy.",
    "explore exploration_config noisy sigma0": "Exploration is set by epsilon or entropy_coeff.",
    "callbacks_on_*": (
        "It would never be called. Report an episode's numbers through `metrics`, and change the "
        "environment through `curriculum` or `wrappers`."
    ),
    "grad_clip_by": 'Gradients are clipped by their "global_norm".',
    "use_kl_loss kl_*": "There is no KL penalty. clip_param limits each update.",
    "vf_clip_param vf_loss_coeff": "The critic rescales itself to the returns. Leave it out.",
    "lr_schedule *_lr optimizer optimization_config *_lr_scheduler_classes adam_epsilon": (
        "One Adam trains all weights. Give lr a number or a schedule."
    ),
    "entropy_coeff_schedule": "Give entropy_coeff the schedule.",
    "tau": "The target network is a whole copy. Set target_network_update_freq.",
    "td_error_loss_fn before_learn_on_batch": "Change the loss in a learner_class of your own.",
    "replay_buffer_config.*": "Replay takes a type and a capacity. Its alpha is 0.5, and its beta 1.",
    "model_config.* hiddens *_model_config vf_share_layers": (
        "Set the layers with fcnet_hiddens and conv_filters, or give a network of your own as model.network."
    ),
    "num_gpus _fake_gpus local_gpu_idx": "Set num_gpus_per_learner.",
    "*sample_timeout_s": "resources.env_timeout limits each call of the environment.",
    "*offline* input* output* prelearner_* materialize_* *_batches_kwargs dataset_* off_policy_*": (
        "Recorded episodes are read through `demonstrations`, and written by `sparring record`."
    ),
    "evaluation_config.*": "evaluation_config takes explore and env_config.",
    "evaluation_* custom_evaluation_function": (
        "Evaluation plays evaluation_duration episodes in the driver, between iterations. Leave it out."
    ),
    "min_*_per_iteration": "An iteration is a fiftieth of `stop`, or two seconds. Call train() more often.",
    "restart_failed_* *_failures* *_restarts* *_probe_timeout_s *_restore_timeout_s": (
        "A runner that dies is always replaced, and an error in the environment ends the run. Leave it out."
    ),
}
"""By glob patterns of names. The first that matches holds."""


def refusal(name: str) -> InputError:
    fitting = (text for names, text in _ADVICE.items() if any(fnmatchcase(name, x) for x in names.split()))
    advice = next(fitting, "Leave it out.")
    return InputError(f"RLlib's {name.removeprefix('_')} has no counterpart in Sparring. {advice}")


def overridden(own: type, base: type) -> list[str]:
    """The public methods of `base` that `own` replaces, or has without deriving from it."""
    methods = (name for name, _ in inspect.getmembers_static(base, inspect.isfunction) if name[0] != "_")
    return [name for name in methods if getattr(own, name, getattr(base, name)) is not getattr(base, name)]


def check_callbacks(callbacks: Iterable[Any]) -> None:
    for kind in (type(each) for each in callbacks if type(each) is not RLlibCallback):
        for name in overridden(kind, RLlibCallback):
            if name.removeprefix("on_") not in EVENTS:
                raise InputError(f"{kind.__name__}.{name}: {_ADVICE['callbacks_on_*']}")
