"""OpenSpiel's games, as `openspiel/NAME`. OpenSpiel itself loads only when one is asked for."""

PREFIX = "openspiel/"
