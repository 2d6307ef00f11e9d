"""Sparring: fast multi-agent reinforcement learning and self-play on RLlib."""
