"""The settings of each family of algorithms, and the presets that users name."""

from sparring.policies.settings.base import (
    Auto,
    Convolution,
    ModelSettings,
    OwnClass,
    Schedule,
    Settings,
    Situation,
    Unused,
    by_family,
    central_model,
    scheduled,
    unused_if,
)
from sparring.policies.settings.deep import (
    CloningSettings,
    DeepSettings,
    PolicyGradientSettings,
    QSettings,
    SoftSettings,
)
from sparring.policies.settings.lookup import (
    BanditSettings,
    BestTableSettings,
    ModelBasedSettings,
    QLearningSettings,
    SarsaSettings,
    TableSettings,
)

__all__ = [
    "PRESETS",
    "Auto",
    "BanditSettings",
    "BestTableSettings",
    "CloningSettings",
    "Convolution",
    "DeepSettings",
    "ModelBasedSettings",
    "ModelSettings",
    "OwnClass",
    "PolicyGradientSettings",
    "QLearningSettings",
    "QSettings",
    "SarsaSettings",
    "Schedule",
    "Settings",
    "Situation",
    "SoftSettings",
    "TableSettings",
    "Unused",
    "by_family",
    "central_model",
    "scheduled",
    "unused_if",
]

PRESETS: dict[str, Settings] = {
    preset.name: preset
    for preset in (
        PolicyGradientSettings("ppo"),
        PolicyGradientSettings("a2c", clip=None, epochs=1),
        PolicyGradientSettings("reinforce", clip=None, epochs=1, lambda_=1.0),
        PolicyGradientSettings("mappo", gamma="auto", central=True, lambda_=0.8),
        PolicyGradientSettings(
            "mmd",
            gamma=1.0,
            epochs=1,
            momentum=0.0,
            entropy=[0.04, 0.008],
            barrier=[0.008, 0.003],
            magnet=0.3,
        ),
        QSettings("dqn"),
        SoftSettings("soft-q", temperature="auto"),
        QSettings("c51", head="categorical"),
        QSettings("qr-dqn", head="quantile", atoms=32),
        QSettings("iqn", head="implicit", atoms=32),
        SoftSettings("sac", temperature="auto", epsilon=0.0, sampler="gaussian", target_entropy="auto"),
        QSettings("vdn", gamma="auto", mixer="sum", dueling=False),
        QSettings("qmix", gamma="auto", mixer="monotonic", dueling=False),
        CloningSettings("bc"),
        QLearningSettings("q-learning"),
        SarsaSettings("sarsa"),
        SarsaSettings("monte-carlo", n_step=None),
        SarsaSettings("td", policy="random"),
        ModelBasedSettings("model-based"),
        BanditSettings("epsilon-greedy", gamma=0.0, epsilon=0.1),
        BanditSettings("ucb", gamma=0.0, rule="ucb"),
        BanditSettings("thompson", gamma=0.0, rule="thompson"),
    )
}
"""With no algorithm named, the first that fits is used."""
