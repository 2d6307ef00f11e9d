"""One line on what limited a run's speed, and which setting would help."""

from sparring.platform.planning.plan import Plan
from sparring.platform.runs.metrics import Record


def limit_of(record: Record, plan: Plan) -> str:
    """Runners do two of the parts of the record's `time`, so those count together."""
    time = record["time"]
    sampling = max("environment", "inference", key=time.__getitem__)
    rivals = {name: time[name] for name in ("learning", "evaluation", "waiting")}
    rivals[sampling] = time["environment"] + time["inference"]
    part = max(rivals, key=rivals.__getitem__)
    return f"{part}, {time[part]:.0%} of the time; {_remedy(part, record, plan)}"


def _remedy(part: str, record: Record, plan: Plan) -> str:
    resources = plan.config.resources
    if part == "environment":
        return "raise resources.runners" + ", as far as there are cores" * bool(resources.runners)
    if part == "inference":
        return "raise resources.envs_per_runner or resources.runners"
    if part == "evaluation" and plan.config.self_play.exploiters:
        return "that includes the exploiters: lower self_play.exploiters or self_play.exploiter_steps"
    if part == "evaluation" and plan.config.self_play.opponents == "nash":
        return "lower self_play.nash_games or evaluation.episodes"
    if part == "evaluation":
        return "raise evaluation.every_seconds, or lower evaluation.episodes"
    if part == "learning":
        return _for_learning(plan)
    if resources.runners and not resources.overlaps:
        return "let sampling overlap with learning: resources.synchronous=false"
    if resources.runners and record["runners"]["dropped_steps"] > 0.1 * record["steps"]:
        return "many rollouts were too stale: raise resources.max_staleness"
    if resources.runners or resources.learners:
        return "raise algorithm.batch, for fewer messages, or checkpoint.every_seconds"
    return "raise checkpoint.every_seconds, or do less in on_iteration"


def _for_learning(plan: Plan) -> str:
    algorithms = [spec.algorithm for spec in plan.policy_specs.values() if spec.algorithm.rows_per_update]
    less = {
        "raise algorithm.steps_per_update" if each.keeps_replay else "lower algorithm.epochs": None
        for each in algorithms
    }
    if not less:
        return "no setting speeds up a table's updates"
    return f"{' or '.join(less)}; for a large network, raise resources.learners or resources.gpus_per_learner"
