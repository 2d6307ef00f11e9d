"""A potential for `shaping`: it rises towards the goal of an open gridworld of 8 x 8 cells."""

SIZE = 8


def nearness(cell: int) -> float:
    row, column = divmod(cell, SIZE)
    return (row + column) / (2 * SIZE)
