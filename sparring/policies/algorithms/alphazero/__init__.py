"""AlphaZero, in the Gumbel form."""

from sparring.policies.algorithms.alphazero.algorithm import AlphaZero

__all__ = ["AlphaZero"]
