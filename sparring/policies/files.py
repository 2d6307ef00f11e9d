"""A policy on disk: policy.json says what the networks are, and policy.safetensors has their weights."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from sparring.checksums import sha256_of
from sparring.errors import InputError
from sparring.policies.networks import Network, build_network
from sparring.policies.policy import Policy
from sparring.policies.spec import PolicySpec

FORMAT = 2
DESCRIPTION, WEIGHTS = "policy.json", "policy.safetensors"


def save_policy(folder: Path, networks: dict[str, Network]) -> None:
    weights = {
        f"{index}.{name}": tensor.to("cpu", copy=True)
        for index, network in enumerate(networks.values())
        for name, tensor in network.state_dict().items()
    }
    save_file(weights, folder / WEIGHTS)
    policy_specs = {name: network.spec.to_json() for name, network in networks.items()}
    description = {"format": FORMAT, "weights_sha256": sha256_of(folder / WEIGHTS), "policies": policy_specs}
    (folder / DESCRIPTION).write_text(json.dumps(description), "utf-8")


def save_to_new_folder(folder: Path, policy: Policy) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Save the policy to a new folder.")
        for name, text in policy.attachments.items():
            (folder / name).write_text(text, "utf-8")
        save_policy(folder, {name: network.unwrapped for name, network in policy.networks.items()})
    except (OSError, SafetensorError) as error:
        raise InputError(f"The policy cannot be written to {folder}: {error}") from None


def load_policy(folder: Path, trust: bool = False, search: int | None = None) -> Policy:
    """`trust` lets it import the user's own classes, which the folder names; see `sparring.load`."""
    description = _read_description(folder / DESCRIPTION)
    weights = _read_weights(folder / WEIGHTS, description.get("weights_sha256"))
    networks = {}
    for index, (name, data) in enumerate(description["policies"].items()):
        spec, prefix = PolicySpec.from_json(data, trust), f"{index}."
        networks[name] = build_network(spec)
        _load_weights(
            networks[name], {k.removeprefix(prefix): w for k, w in weights.items() if k.startswith(prefix)}
        )
    if search is None:
        return Policy(networks)
    from sparring.policies.search.searching import with_search

    return Policy(with_search(networks, search))


def _load_weights(network: Network, weights: dict[str, Tensor]) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        if not (classes := network.spec.own_classes):
            raise
        reason = " ".join(str(error).split("\n\t")[1:3]).strip()
        raise InputError(
            f"The saved weights do not fit what {', '.join(classes)} now builds. Put the code back as it "
            f"was when the policy was saved, or start a new run. {reason}"
        ) from None


def _read_description(file: Path) -> dict[str, Any]:
    with reading(file):
        description = json.loads(file.read_bytes())
        if description["format"] > FORMAT:
            raise InputError(
                f"The policy in {file.parent} was written by a newer Sparring. Upgrade to open it."
            )
        return {**description, "policies": dict(description["policies"])}


def _read_weights(file: Path, sha256: str | None) -> dict[str, Tensor]:
    """Format 1 has no checksum."""
    with reading(file):
        if sha256 and sha256_of(file) != sha256:
            raise InputError(f"{file} is damaged: it does not match its checksum in {DESCRIPTION}.")
        return load_file(file)


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Names the file in whatever goes wrong with reading and parsing it."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
    except (ValueError, LookupError, TypeError, SafetensorError) as error:
        raise InputError(f"{file} is damaged: {error}.") from None
