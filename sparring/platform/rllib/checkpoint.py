"""An algorithm's state as safetensors and JSON. Nothing in a checkpoint is ever executed.

policy.json, policy.safetensors   what `sparring.load` reads
config.yaml                       the complete config
state.json                        counters, the curriculum's stage and the latest episodes
trainers-N.safetensors            learner N's optimisers, target networks and generators
replay-N.safetensors              learner N's replay
snapshots/STEPS/, best/, rated/   earlier policies: the pool, the best so far, and the anchor of the ratings
exploiters/STEPS/                 the pool's exploiters
"""

import json
import logging
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.platform.rllib.learner_files import COMPONENT_REPLAY, COMPONENT_TRAINERS
from sparring.platform.runs.manifest import MANIFEST, Manifest, is_essential, is_replay
from sparring.platform.runs.storage import LocalStorage
from sparring.policies.files import load_policy, reading, save_policy

FORMAT = 2
STATE_FILE, CONFIG_FILE = "state.json", "config.yaml"
logger = logging.getLogger(__name__)


def write_state(folder: Path, state: dict[str, Any], policies: list[str], learners: int) -> None:
    """The `run` and `league` of `Algorithm.get_state()`. Learners write their own files."""
    for name, networks in state["league"]["policies"].items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        save_policy(folder / name, networks)
    league = {"policies": list(state["league"]["policies"]), "data": state["league"]["data"]}
    summary = {"format": FORMAT, "policies": policies, "learners": learners}
    (folder / STATE_FILE).write_text(json.dumps({**summary, "run": state["run"], "league": league}), "utf-8")


def read_summary(folder: Path) -> dict[str, Any]:
    if STATE_FILE not in LocalStorage(folder).names():
        raise InputError(f"{folder} is not a checkpoint: it has no {STATE_FILE}.")
    with reading(folder / STATE_FILE):
        saved: dict[str, Any] = json.loads((folder / STATE_FILE).read_text("utf-8"))
        if saved["format"] > FORMAT:
            raise InputError(f"{folder} has format {saved['format']}: upgrade Sparring to read it.")
    return saved


def read_state(folder: Path) -> dict[str, Any]:
    """In place of the learners' states it has their number, and the `parts` for which they have files."""
    names = LocalStorage(folder).names()
    has_replay = STATE_FILE in names and _verify(folder, names)
    parts = [COMPONENT_TRAINERS, COMPONENT_REPLAY] if has_replay else [COMPONENT_TRAINERS]
    saved = read_summary(folder)
    weights = {
        name: {key: tensor.numpy() for key, tensor in network.state_dict().items()}
        for name, network in load_policy(folder, trust=True).networks.items()
    }
    earlier = {name: load_policy(folder / name, trust=True).networks for name in saved["league"]["policies"]}
    league = {"policies": earlier, "data": saved["league"]["data"]}
    return saved | {"weights": weights, "league": league, "parts": parts}


def _verify(folder: Path, names: list[str]) -> bool:
    """Returns whether every learner has its replay. They update in step, so all get theirs or none does."""
    if MANIFEST not in names:  # it was saved through RLlib's own API
        return any(map(is_replay, names))
    with reading(folder / MANIFEST):
        manifest = Manifest.parse((folder / MANIFEST).read_bytes())
    if damage := manifest.damage(folder, manifest.names(is_essential)):
        raise InputError(f"{folder}/{damage}.")
    if damage := manifest.damage(folder, manifest.names(is_replay)):
        logger.warning("Going on with an empty replay: in checkpoint %s, %s.", folder.name, damage)
    return bool(manifest.names(is_replay)) and not damage
