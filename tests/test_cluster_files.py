"""The files that start a cluster, as Ray's own launcher and autoscaler read them."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import ray
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ruamel.yaml import YAML

from sparring.platform.cluster.capacity import Demand, fit

ROOT = Path(__file__).parents[1]
RUNNER, CPU_LEARNER, GPU_LEARNER = {"CPU": 1}, {"learner": 1}, {"GPU": 1}


def read(name):
    return YAML(typ="safe").load(ROOT / name)


def launched(requests):
    """The nodes of each type that the autoscaler of `ray up` starts for these actors."""
    config = AutoscalingConfig(read("cluster.yaml"), skip_content_hash=True)
    reply = ResourceDemandScheduler().schedule(
        SchedulingRequest(
            disable_launch_config_check=True,
            node_type_configs=config.get_node_type_configs(),
            max_num_nodes=config.get_max_num_nodes(),
            resource_requests=ResourceRequestUtil.group_by_count(map(ResourceRequestUtil.make, requests)),
        )
    )
    assert not reply.infeasible_resource_requests
    return Counter({launch.instance_type: launch.count for launch in reply.to_launch})


@pytest.mark.parametrize(
    ("requests", "nodes"),
    [
        ([RUNNER] * 65, {"cpu": 5}),
        ([RUNNER] * 64 + [CPU_LEARNER] * 4, {"cpu": 4, "learner": 4}),
        ([GPU_LEARNER] * 2, {"gpu": 2}),
        ([RUNNER] * 64 + [GPU_LEARNER], {"cpu": 4, "gpu": 1}),
    ],
)
def test_each_kind_of_actor_starts_its_own_kind_of_node(requests, nodes):
    assert launched(requests) == nodes


def test_only_the_runners_nodes_are_spot_instances():
    kinds = read("cluster.yaml")["available_node_types"]
    assert [name for name, kind in kinds.items() if "InstanceMarketOptions" in kind["node_config"]] == ["cpu"]


def test_every_node_has_an_image_and_a_role_that_the_template_makes():
    cluster, resources = read("cluster.yaml"), read("deploy/aws-roles.yaml")["Resources"]
    for name, kind in cluster["available_node_types"].items():
        profile = resources["HeadProfile" if name == cluster["head_node_type"] else "WorkerProfile"]
        node = kind["node_config"]
        assert node["IamInstanceProfile"] == {"Name": profile["Properties"]["InstanceProfileName"]}
        assert node["ImageId"].startswith("resolve:ssm:/aws/service/deeplearning/")


def test_the_set_up_builds_in_a_copy_of_all_that_was_mounted(tmp_path):
    cluster = read("cluster.yaml")
    for target, source in cluster["file_mounts"].items():
        mounted = tmp_path / target.removeprefix("~/")
        mounted.parent.mkdir(exist_ok=True)
        mounted.mkdir() if (ROOT / source).is_dir() else mounted.touch()
    script = "\n".join(["set -e", "pip() { pwd; ls; }", *cluster["setup_commands"]])
    variables = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PATH": "/usr/bin:/bin"}
    folder, *files = subprocess.check_output(["bash", "-c", script], env=variables, text=True).splitlines()
    assert Path(folder) != mounted.parent
    assert set(files) == {"sparring", "pyproject.toml", "constraints.txt", "README.md"}


def test_ray_start_knows_the_options_that_it_is_given():
    cluster, slurm = read("cluster.yaml"), (ROOT / "deploy/slurm.sh").read_text()
    subprocess.run(["bash", "-n"], input=slurm, text=True, check=True)
    commands = [*cluster["head_start_ray_commands"], *cluster["worker_start_ray_commands"], slurm]
    starts = re.findall(r"ray start (.*)", "\n".join(commands).replace("\\\n", ""))
    manual = subprocess.check_output(
        [sys.executable, "-m", "ray.scripts.scripts", "start", "--help"], text=True
    )
    used, known = (set(re.findall(r"--[\w-]+", text)) for text in (" ".join(starts), manual))
    assert len(starts) == 4
    assert used <= known


def test_the_dockerfile_has_the_clusters_image_and_settings_and_the_files_that_it_copies():
    docker, dockerfile = read("cluster.yaml")["docker"], (ROOT / "Dockerfile").read_text()
    assert re.findall(r"^FROM (.*)", dockerfile, re.MULTILINE) == [docker["image"]]
    assert re.findall(r"RAY_\w+=\w+", dockerfile) == re.findall(r"RAY_\w+=\w+", str(docker["run_options"]))
    copied = {
        name for line in re.findall(r"^COPY \S+ (.*) ", dockerfile, re.MULTILINE) for name in line.split()
    }
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)


def test_the_image_has_the_projects_python_and_ray():
    python = (ROOT / ".python-version").read_text().strip().replace(".", "")
    assert read("cluster.yaml")["docker"]["image"] == f"rayproject/ray:{ray.__version__}-py{python}-cpu"


def test_the_ray_job_is_authenticated_and_its_actors_fit_its_pods():
    job = read("deploy/rayjob.yaml")["spec"]
    spec = job["rayClusterSpec"]
    assert (spec["authOptions"], spec["rayVersion"]) == ({"mode": "token"}, ray.__version__)
    cluster = {"metadata": {"name": "sparring", "namespace": "default"}, "spec": spec}
    groups = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"].values()
    pods = [group["resources"] for group in groups for _ in range(group["min_workers"])]
    wanted = dict(re.findall(r"resources\.(\w+)=(\d+)", job["entrypoint"]))
    assert fit([Demand("runners", int(wanted["runners"]), 1, 0)], pods)
    assert sum(pod.get("learner", 0) for pod in pods) == int(wanted["learners"])
