"""Update rules, as pure functions."""
