"""A minibatch, as named tensors."""

from typing import Any, NamedTuple

from torch import Tensor


class Inputs(NamedTuple):
    """What a network acts on, as tensors or as NumPy arrays.

    Decisions are flat over [time, sequence, member]; time is 1 unless memory is being trained.
    """

    observation: Any
    mask: Any
    """[decision, options], with no options if all are always legal."""
    seat: Any
    memory: Any
    """[sequence, units], as each sequence starts."""


class Batch(dict[str, Tensor]):
    """Its fields are also attributes. A row is one transition: one decision, or those of a team's members.

    Every batch has the fields of `Inputs`, `action` [decision, width], `state` [row, width], the added
    columns, and `weights` [row]. These sum to 1 and are 0 for padding, so `losses @ weights` is the mean.

    From the latest rounds it also has `old_log_prob` [decision]. From replay it has the same fields of the
    later decisions, as `next_observation` and so on, and those of a `Window`.
    """

    def __init__(self, *args: Any, **fields: Tensor) -> None:
        super().__init__(*args, **fields)
        self.logged: dict[str, Tensor] = {}
        self.feedback: dict[str, Tensor] = {}
        """What the loss hands back to its trainer."""

    def __getattr__(self, name: str) -> Tensor:
        if name not in self:
            raise AttributeError(f'The batch has no field "{name}", only {", ".join(self)}.')
        return self[name]

    @property
    def inputs(self) -> Inputs:
        return Inputs(*(self[name] for name in Inputs._fields))

    @property
    def next_inputs(self) -> Inputs:
        return Inputs(*(self[f"next_{name}"] for name in Inputs._fields))

    @property
    def decision_weights(self) -> Tensor:
        """`weights` for each decision, where a row holds a team's."""
        return self.get("member_weights", self["weights"])

    def td_targets(self, next_values: Tensor) -> Tensor:
        """[row]: the n-step return, given the value of each of `next_inputs`."""
        return self.rewards.sum(0) + self.discounts[-1] * next_values[self.reached[-1]]

    def log(self, **numbers: Tensor | float) -> None:
        """Their means over each iteration go to metrics.jsonl and MLflow, under `learning`."""
        for name, given in numbers.items():
            number = given if isinstance(given, Tensor) else self["weights"].new_full((), given)
            self.logged[name] = (number.float().mean() if number.ndim else number.float()).detach()

    def prioritise(self, losses: Tensor) -> None:
        """Give prioritised replay each row's loss."""
        self.feedback["priorities"] = losses.detach() * (self.weights > 0)
