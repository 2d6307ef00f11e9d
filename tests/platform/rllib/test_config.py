"""RLlib's settings take effect, or are refused."""

import dataclasses
import inspect
import math

import pytest
from ray import tune
from ray.rllib.algorithms import AlgorithmConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.examples.envs.classes.multi_agent import MultiAgentCartPole

import sparring
from sparring import InputError
from sparring.platform.rllib import SparringAlgorithm, SparringConfig, plan_for
from sparring.platform.rllib import stock_settings as stock
from sparring.platform.rllib.counterparts import COUNTERPARTS
from sparring.platform.rllib.translation import keys_decided, keys_of
from tests.support.toys import Cue, small


class Own(TorchRLModule):
    pass


MAPPED = [
    # algorithm, RLlib's setting, its value, Sparring's key, and its value
    ("ppo", "env", "CartPole-v1", "env", "CartPole-v1"),
    ("ppo", "env_config", {"pay": 3}, "env_args.pay", 3),
    ("ppo", "seed", 7, "seed", 7),
    ("ppo", "num_env_runners", 3, "resources.runners", 3),
    ("ppo", "num_envs_per_env_runner", 1, "resources.envs_per_runner", 1),
    ("ppo", "num_cpus_per_env_runner", 0.5, "resources.cpus_per_runner", 0.5),
    ("ppo", "num_gpus_per_env_runner", 0.25, "resources.gpus_per_runner", 0.25),
    ("ppo", "num_learners", 2, "resources.learners", 2),
    ("ppo", "num_gpus_per_learner", 0, "resources.gpus_per_learner", 0),
    ("ppo", "evaluation_duration", 10, "evaluation.episodes", 10),
    ("ppo", "evaluation_config.explore", False, "evaluation.greedy", True),
    ("ppo", "evaluation_config.env_config", {"pay": 2}, "evaluation.env_args.pay", 2),
    ("ppo", "gamma", 0.5, "algorithm.gamma", 0.5),
    ("ppo", "lr", 0.001, "algorithm.lr", 0.001),
    ("ppo", "lr", [[0, 0.5], [1280, 0.0]], "algorithm.lr", [(0, 0.5), (1, 0.25)]),
    ("ppo", "lr", [[0, 0.5], [1, 0.0]], "algorithm.lr", [(0, 0.5), (1, 0)]),
    ("ppo", "grad_clip", 0.5, "algorithm.max_grad_norm", 0.5),
    ("ppo", "grad_clip", None, "algorithm.max_grad_norm", 1e30),
    ("ppo", "grad_clip", math.inf, "algorithm.max_grad_norm", 1e30),
    ("ppo", "num_epochs", 1, "algorithm.epochs", 1),
    ("ppo", "minibatch_size", 8, "algorithm.minibatch", 8),
    ("ppo", "train_batch_size", 32, "algorithm.batch", 32),
    ("ppo", "train_batch_size_per_learner", 128, "algorithm.batch", 128),
    ("ppo", "rollout_fragment_length", 200, "algorithm.batch", 800),
    ("ppo", "lambda_", 1.0, "algorithm.lambda", 1),
    ("ppo", "use_gae", False, "algorithm.lambda", 1),
    ("ppo", "use_critic", False, "algorithm.baseline", False),
    ("ppo", "clip_param", 0.3, "algorithm.clip", 0.3),
    ("ppo", "entropy_coeff", [[0, 0.1], [160, 0]], "algorithm.entropy", [(0, 0.1), (0.25, 0), (1, 0)]),
    ("ppo", "observation_filter", "MeanStdFilter", "model.scale_observations", "all"),
    ("ppo", "rl_module_spec", RLModuleSpec(Own), "model.module", f"{__name__}:Own"),
    ("ppo", "model_config.fcnet_hiddens", [256, 256], "model.hidden", [256, 256]),
    ("ppo", "model_config.fcnet_activation", "tanh", "model.activation", "tanh"),
    ("ppo", "model_config.fcnet_use_layernorm", True, "model.layer_norm", True),
    ("ppo", "model_config.use_lstm", True, "model.memory", "gru"),
    ("ppo", "model_config.max_seq_len", 20, "algorithm.sequence", 20),
    (
        *("ppo", "model_config.conv_filters", [[8, [3, 3], 1]]),
        *("model.conv", [{"channels": 8, "kernel": 3, "stride": 1, "padding": 1}]),
    ),
    ("dqn", "train_batch_size", 32, "algorithm.minibatch", 32),
    ("dqn", "train_batch_size_per_learner", 8, "algorithm.minibatch", 8),
    ("dqn", "n_step", 3, "algorithm.n_step", 3),
    ("dqn", "double_q", True, "algorithm.double", True),
    ("dqn", "dueling", False, "algorithm.dueling", False),
    ("dqn", "num_atoms", 11, "algorithm.atoms", 11),
    ("dqn", "num_atoms", 51, "algorithm.head", "categorical"),
    ("dqn", "v_min", -1, "algorithm.support", (-1, 10)),
    ("dqn", "v_max", 4, "algorithm.support", (-10, 4)),
    ("dqn", "epsilon", [(0, 1), (320, 0.5)], "algorithm.epsilon", [(0, 1), (0.5, 0.5), (1, 0.5)]),
    ("dqn", "num_steps_sampled_before_learning_starts", 5, "algorithm.warmup", 5),
    ("dqn", "training_intensity", 8, "algorithm.steps_per_update", 2),
    ("dqn", "target_network_update_freq", 160, "algorithm.target_every", 10),
    ("dqn", "store_buffer_in_checkpoints", False, "checkpoint.replay", False),
    ("dqn", "replay_buffer_config.capacity", 99, "algorithm.replay", 99),
    ("dqn", "replay_buffer_config.type", "PrioritizedEpisodeReplayBuffer", "algorithm.prioritized", True),
    ("atari", "clip_rewards", False, "env_args.clip_rewards", False),
    ("sac", "twin_q", False, "algorithm.double", False),
    ("sac", "target_entropy", -1, "algorithm.target_entropy", -1),
    ("sac", "initial_alpha", 0.5, "algorithm.temperature", 0.5),
]


def config_for(algorithm="ppo", **keys):
    if algorithm == "atari":
        return sparring.rllib_config(env="ALE/Pong-v5")
    if algorithm == "sac":
        return sparring.rllib_config(env="Pendulum-v1", algorithm={"name": "sac", "target_entropy": -2})
    return sparring.rllib_config(**small(algorithm) | keys)


def as_a_trial_gets_it(config):
    return SparringConfig().update_from_dict(config.to_dict())


@pytest.mark.parametrize(("algorithm", "name", "value", "key", "expected"), MAPPED)
def test_each_setting_reaches_its_counterpart(algorithm, name, value, key, expected):
    if "." in name:
        name, entry = name.split(".")
        value = {entry: value}
    assigned = config_for(algorithm)
    assert keys_of(assigned.resolve()).get(key) != expected
    setattr(assigned, name, value)
    methods = ("environment", "env_runners", "learners", "evaluation", "debugging", "rl_module")
    taking = (each for each in methods if name in inspect.signature(getattr(assigned, each)).parameters)
    for config in (
        assigned,
        getattr(config_for(algorithm), next(taking, "training"))(**{name: value}),
        config_for(algorithm).update_from_dict({name: value}),
        SparringConfig().update_from_dict(config_for(algorithm).to_dict() | {name: value}),
        as_a_trial_gets_it(assigned),
        SparringConfig.from_state(assigned.get_state()),
    ):
        config.validate()
        assert keys_of(config.resolve())[key] == expected


def test_the_table_above_has_every_counterpart():
    assert {row[1] for row in MAPPED} == set(COUNTERPARTS)


def test_every_attribute_of_rllibs_configs_takes_effect_or_is_refused():
    takes_effect = {
        *(name.partition(".")[0] for name in COUNTERPARTS),
        *(*stock.READ_AS_THEY_ARE, *stock.OF_POLICIES, *stock.INTERNAL, "model"),
    }
    assert {*stock.READ_AS_THEY_ARE, *stock.OF_POLICIES} <= {*vars(AlgorithmConfig()), "learner_class"}
    arguments = {
        name
        for kind in (PPOConfig, DQNConfig, SACConfig)
        for name in inspect.signature(kind.training).parameters
    } - {"self", "kwargs"}
    config = config_for()
    for name in sorted(vars(AlgorithmConfig()).keys() | arguments):
        if not {name, name.removeprefix("_")} & takes_effect:
            before = getattr(config, name)
            config.training(**{name: 0.123}) if name in arguments - {"clip_actions"} else setattr(
                config, name, 0.123
            )
            with pytest.raises(InputError, match=f"RLlib's {name.removeprefix('_')} has no counterpart"):
                config.validate()
            setattr(config, name, before)
    config.validate()
    for name in (each.name for each in dataclasses.fields(DefaultModelConfig)):
        if f"model_config.{name}" not in COUNTERPARTS:
            with pytest.raises(InputError, match=f"model_config.{name} has no counterpart"):
                config.rl_module(model_config={name: 0.123}).validate()


class CountsEpisodes(RLlibCallback):
    def on_episode_end(self, **kwargs):
        pass


@pytest.mark.parametrize(
    ("algorithm", "change", "message"),
    [
        ("ppo", lambda c: c.training(n_step=3), "n_step is not a setting of ppo"),
        ("dqn", lambda c: c.training(lambda_=0.9), "lambda_ is not a setting of dqn"),
        ("dqn", lambda c: c.training(num_epochs=3), "num_epochs would have no effect"),
        ("ppo", lambda c: c.training(kl_coeff=0.2), "kl_coeff has no counterpart.*clip_param"),
        ("ppo", lambda c: c.training(grad_clip=1, grad_clip_by="value"), "grad_clip_by"),
        ("ppo", lambda c: c.training(grad_clip=-1), "RLlib's grad_clip: algorithm.max_grad_norm must be"),
        ("ppo", lambda c: c.training(train_batch_size=[1]), "train_batch_size"),
        ("ppo", lambda c: c.training(train_batch_size=8, train_batch_size_per_learner=16), "Leave one out"),
        ("dqn", lambda c: c.training(replay_buffer_config={"alpha": 0.6}), "replay_buffer_config.alpha"),
        (
            "ppo",
            lambda c: c.sparring({"stop": {"seconds": 9}}).training(lr=[[0, 1], [9, 0]]),
            "`stop` in steps",
        ),
        ("ppo", lambda c: c.framework("tf2"), "runs on torch"),
        ("ppo", lambda c: c.evaluation(evaluation_config={"lr": 1}), "evaluation_config.lr"),
        ("ppo", lambda c: c.callbacks(CountsEpisodes), "CountsEpisodes.on_episode_end.*never be called"),
        ("ppo", lambda c: c.callbacks(on_episode_step=print), "on_episode_step.*never be called"),
        ("ppo", lambda c: c.update_from_dict({"grad_clipp": 1}), 'Did you mean "grad_clip"'),
        ("ppo", lambda c: c.multi_agent(policies={"a", "b"}), "policy_mapping_fn gives the agents"),
        (
            "ppo",
            lambda c: c.multi_agent(policy_mapping_fn=lambda a, episode: episode.id_),
            "whatever the episode",
        ),
        ("ppo", lambda c: c.multi_agent(policies_to_train=["other"]), "policies_to_train"),
    ],
)
def test_what_cannot_take_effect_is_refused(algorithm, change, message):
    config = change(config_for(algorithm))
    for each in (config, as_a_trial_gets_it(config)):
        with pytest.raises(InputError, match=message):
            each.build_algo()


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_stating_what_holds_anyway_changes_nothing(algorithm):
    config = (
        config_for(algorithm).framework("torch").api_stack(True, True).environment(disable_env_checking=True)
    )
    config.training(
        grad_clip_by="global_norm", kl_coeff=0, vf_clip_param=math.inf, shuffle_batch_per_epoch=True
    )
    for name, value in dict(vars(config)).items():
        if name != "origin":
            setattr(config, name, 3)
            setattr(config, name, value)
    assert (
        as_a_trial_gets_it(config).plan(plan_for).config == plan_for(config_for(algorithm).resolve()).config
    )


def test_attributes_show_the_values_in_force_and_the_later_change_holds():
    config = config_for("dqn", env_args={"pay": 2})
    assert (config.grad_clip, config.train_batch_size, config.training_intensity) == (10, 16, 1)
    assert (config.env_config, config.model_config["fcnet_hiddens"]) == ({"pay": 2}, [16])
    assert (config.clip_param, config.lr, config.replay_buffer_config["capacity"]) == (None, "auto", 500)
    assert config.training(gamma=0.5).sparring({"algorithm.gamma": 0.6}).gamma == 0.6
    assert config.training(gamma=0.7).resolve().algorithm.gamma == 0.7
    config.env_config["base"] = 1
    built = config.training(minibatch_size=32).build_algo()
    assert built.plan.config.env_args == {"pay": 2, "base": 1}
    assert built.config.lr == [[0, 3e-3], [320, 8e-4], [640, 0]]
    assert (built.config.train_batch_size, built.config.target_network_update_freq) == (32, 20 * 16)
    built.stop()


def test_a_value_that_was_already_shown_holds_when_what_it_depends_on_changes():
    config = config_for().training(train_batch_size_per_learner=64).learners(num_learners=2)
    assert as_a_trial_gets_it(config).resolve().algorithm.batch == 128


@pytest.mark.parametrize(
    ("algorithm", "name", "total"),
    [
        ("ppo", "minibatch_size", 24),
        ("dqn", "train_batch_size_per_learner", 24),
        ("dqn", "train_batch_size", 8),
    ],
)
def test_a_size_for_each_learner_adds_up_to_the_minibatch(algorithm, name, total):
    config = config_for(algorithm).training(**{name: 8}).learners(num_learners=3)
    assert config.resolve().algorithm.minibatch == total
    if algorithm == "dqn":
        assert config.training(training_intensity=2).resolve().algorithm.steps_per_update == total / 2


def test_conversions_wait_for_what_planning_decides():
    config = sparring.rllib_config(env=Cue, algorithm="dqn").env_runners(rollout_fragment_length=5)
    keys = keys_decided(config.training(training_intensity=16, target_network_update_freq=80).plan(plan_for))
    assert keys["algorithm.batch"] == 5 * keys["resources.envs_per_runner"] == 40
    assert (keys["algorithm.minibatch"], keys["algorithm.steps_per_update"]) == (128, 8)
    assert keys["algorithm.target_every"] == 10


def test_a_model_config_goes_to_the_default_network_or_to_the_users_module():
    model = config_for().rl_module(model_config=DefaultModelConfig(fcnet_activation="relu")).resolve().model
    assert (model.hidden, model.activation) == ([256, 256], "relu")
    assert config_for().training(model={"fcnet_hiddens": [256, 256]}).resolve().model.hidden == [256, 256]
    config = config_for().rl_module(
        rl_module_spec=RLModuleSpec(Own, model_config={"a": 1}), model_config={"b": 2}
    )
    assert config.resolve().model.network_args == {"a": 1, "b": 2}


def test_policies_follow_the_mapping_function_with_their_own_settings():
    config = config_for(env=MultiAgentCartPole).environment(env_config={"num_agents": 3})
    config.multi_agent(policies={"p0", "p1"}, policy_mapping_fn=lambda agent, episode: f"p{agent % 2}")
    config.rl_module(
        algorithm_config_overrides_per_module={"p1": PPOConfig.overrides(lr=0.5)},
        rl_module_spec=MultiRLModuleSpec(
            rl_module_specs={"p0": RLModuleSpec(model_config={"fcnet_hiddens": [3]})}
        ),
    )
    specs = as_a_trial_gets_it(config).plan(plan_for).policy_specs
    found = {name: (each.agents, each.algorithm.lr, each.model.hidden) for name, each in specs.items()}
    assert found == {"p0": (("0", "2"), 0.01, [3]), "p1": (("1",), 0.5, [16])}


def test_tune_reserves_what_the_settings_ask_for():
    given = {"env": "CartPole-v1", "num_env_runners": 2, "num_cpus_per_env_runner": 0.5, "num_learners": 1}
    bundles = SparringAlgorithm.default_resource_request(given | {"num_cpus_for_main_process": 2}).bundles
    assert [each["CPU"] for each in bundles] == [2, 0.5, 0.5, 1]


def test_a_search_over_grad_clip_gives_different_trials_on_a_registered_environment(local_ray, tmp_path):
    tune.register_env("paying-cue", lambda config: Cue(base=config["base"]))
    config = config_for(stop={"steps": 128}).environment("paying-cue", env_config={"base": 10})
    config.training(grad_clip=tune.grid_search([1e-9, 10]), lambda_=tune.choice([0.5]))
    run_config = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    results = tune.Tuner(config.algo_class, param_space=config, run_config=run_config).fit()
    assert all(each.metrics["env_runners"]["episode_return_mean"] >= 40 for each in results)
    moved = {each.config["grad_clip"]: each.metrics["learners"]["agent"]["kl"] for each in results}
    assert moved[10] > 100 * moved[1e-9]
