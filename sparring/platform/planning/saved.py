"""What a policy keeps from its checkpoint when its run is planned again."""

from dataclasses import replace

from sparring.policies.spec import PolicySpec


def as_saved(planned: PolicySpec, saved: PolicySpec) -> PolicySpec:
    """Its rows keep their precision, and its flat masks their order. Changed spaces stay changed."""
    kept = replace(planned, skills=saved.skills)
    if planned.observation == saved.observation:
        # Symmetries are places in a row, so they depend on its precision.
        symmetries = saved.symmetries if planned.symmetries else ()
        kept = replace(kept, observation=saved.observation, symmetries=symmetries)
    if planned.state == saved.state:
        kept = replace(kept, state=saved.state)
    if not saved.own_actions and planned.masked == saved.masked:
        kept = replace(kept, own_actions=())
    return kept
