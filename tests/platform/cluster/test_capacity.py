import json
from pathlib import Path

import jsonschema
import pytest
import ray
from ruamel.yaml import YAML

from sparring.platform.cluster.capacity import Demand, fit, largest_cluster

CLUSTER_FILE = Path(__file__).parents[3] / "cluster.yaml"
NODES = [{"CPU": 3}, {"CPU": 3}, {"CPU": 1, "GPU": 1}]


@pytest.mark.parametrize(
    ("runners", "learners", "fits"),
    [
        ((7, 1, 0), (1, 0, 1), True),
        ((7, 1, 0), (1, 1, 0), False),
        ((3, 2, 0), (0, 1, 0), False),  # six CPUs of seven, but no node holds two such runners
        ((70, 0.1, 0), (0, 1, 0), True),
        ((1, 1, 0.5), (1, 0, 0.5), True),
        ((1, 2, 1), (0, 1, 0), False),
        ((100, 0, 0), (2, 0, 1), False),
    ],
)
def test_actors_must_each_fit_on_one_node(runners, learners, fits):
    assert fit([Demand("runners", *runners), Demand("learners", *learners)], NODES) == fits


def test_the_cluster_file_follows_rays_schema():
    schema = json.loads((Path(ray.__file__).parent / "autoscaler" / "ray-schema.json").read_text())
    cluster = YAML(typ="safe").load(CLUSTER_FILE)
    jsonschema.validate(cluster, schema)
    assert all((CLUSTER_FILE.parent / source).exists() for source in cluster["file_mounts"].values())
    assert f":{ray.__version__}-" in cluster["docker"]["image"]


def test_an_autoscaling_cluster_counts_the_nodes_that_it_may_start(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert largest_cluster() == []
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(CLUSTER_FILE.read_text())
    nodes = largest_cluster()
    assert fit([Demand("runners", 272, 1, 0), Demand("learners", 4, 0, 1)], nodes)
    assert not fit([Demand("runners", 273, 1, 0)], nodes)
    assert not fit([Demand("learners", 5, 0, 1)], nodes)
