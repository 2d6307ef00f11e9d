"""The parts of a plan: who plays which seats, what the environment is like, and the defaults that fit."""
