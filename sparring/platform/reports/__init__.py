"""Output for people: plots, videos, recorded demonstrations and text."""
