"""The settings of each family of algorithms, and the presets that users name."""

from sparring.policies.settings.base import (
    Algorithm,
    Auto,
    Convolution,
    ModelSettings,
    OwnClass,
    Schedule,
    Situation,
    Unused,
    by_family,
    central_model,
    scheduled,
    unused_if,
)
from sparring.policies.settings.deep import (
    BehaviourCloning,
    GradientAlgorithm,
    PolicyGradient,
    QLearning,
    SoftQ,
)
from sparring.policies.settings.lookup import (
    Bandit,
    ModelBased,
    OffPolicyTable,
    Sarsa,
    TabularQLearning,
    ValueTable,
)

__all__ = [
    "PRESETS",
    "Auto",
    "Bandit",
    "OffPolicyTable",
    "BehaviourCloning",
    "Convolution",
    "GradientAlgorithm",
    "ModelBased",
    "ModelSettings",
    "OwnClass",
    "PolicyGradient",
    "TabularQLearning",
    "QLearning",
    "Sarsa",
    "Schedule",
    "Algorithm",
    "Situation",
    "SoftQ",
    "ValueTable",
    "Unused",
    "by_family",
    "central_model",
    "scheduled",
    "unused_if",
]

PRESETS: dict[str, Algorithm] = {
    preset.name: preset
    for preset in (
        PolicyGradient("ppo"),
        PolicyGradient("a2c", clip=None, epochs=1),
        PolicyGradient("reinforce", clip=None, epochs=1, lambda_=1.0),
        PolicyGradient("mappo", gamma="auto", central=True, lambda_=0.8),
        PolicyGradient(
            "mmd",
            gamma=1.0,
            epochs=1,
            momentum=0.0,
            entropy=[0.04, 0.008],
            barrier=[0.008, 0.003],
            magnet=0.3,
        ),
        QLearning("dqn"),
        SoftQ("soft-q", temperature="auto"),
        QLearning("c51", head="categorical"),
        QLearning("qr-dqn", head="quantile", atoms=32),
        QLearning("iqn", head="implicit", atoms=32),
        SoftQ("sac", temperature="auto", epsilon=0.0, sampler="gaussian", target_entropy="auto"),
        QLearning("vdn", gamma="auto", mixer="sum", dueling=False),
        QLearning("qmix", gamma="auto", mixer="monotonic", dueling=False),
        BehaviourCloning("bc"),
        TabularQLearning("q-learning"),
        Sarsa("sarsa"),
        Sarsa("monte-carlo", n_step=None),
        Sarsa("td", policy="random"),
        ModelBased("model-based"),
        Bandit("epsilon-greedy", gamma=0.0, epsilon=0.1),
        Bandit("ucb", gamma=0.0, rule="ucb"),
        Bandit("thompson", gamma=0.0, rule="thompson"),
    )
}
"""With no algorithm named, the first that fits is used."""
