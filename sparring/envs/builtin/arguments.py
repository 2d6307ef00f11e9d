"""Checks of the values that users give in `env_args`."""

from numbers import Real

from sparring.errors import InputError

LARGEST_PAYMENT = 1e12


def number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"env_args.{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    checked = number(name, value, low, high)
    if not checked.is_integer():
        raise InputError(f"env_args.{name} must be a whole number, not {value!r}.")
    return int(checked)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"env_args.{name} must be true or false, not {value!r}.")
    return value


def check_no_openings(openings: tuple[int, int]) -> None:
    if openings[1]:
        raise InputError("This environment plays no random opening moves. Set openings to 0.")


def check_openings(openings: tuple[int, int], longest_episode: int) -> None:
    if openings[1] >= longest_episode:
        raise InputError(
            f"{openings[1]} random opening moves leave nothing to play: an episode here ends by move "
            f"{longest_episode}. Set openings to {longest_episode - 1} at most."
        )
