"""Soft Q-learning and SAC on a Box: a critic of actions, and a network that proposes them."""
