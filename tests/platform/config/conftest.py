import pytest


@pytest.fixture(scope="session")
def everywhere():
    """A config with these arguments in each place that takes some for the user's code."""

    def everywhere(arguments):
        return {
            "env": "tag",
            "env_args": arguments,
            "wrappers": [{"my.wrappers:Scale": arguments}],
            "curriculum": [{"after": {"steps": 1}, "env_args": arguments}],
            "evaluation": {"env_args": arguments},
        }

    return everywhere


@pytest.fixture(scope="session")
def tables_of():
    """The arguments in each of those places."""

    def tables_of(config):
        wrapper = config.wrappers[0]["my.wrappers:Scale"]
        return [config.env_args, wrapper, config.curriculum[0].env_args, config.evaluation.env_args]

    return tables_of
