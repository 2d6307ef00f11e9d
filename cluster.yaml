# A Ray cluster on AWS: a CPU head, and CPU and GPU workers that come and go with demand.
# From this folder: `ray up cluster.yaml`. See docs/clusters.md.
cluster_name: sparring
max_workers: 20
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: sparring
  image: rayproject/ray:2.61.0-py311-gpu
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head

available_node_types:
  head:
    # The driver, and the learner unless resources.learners is set, get these cores to themselves.
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: c7i.4xlarge
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot} # a lost runner is replaced
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6.xlarge
      BlockDeviceMappings: *disk

file_mounts:
  ~/sparring-source/sparring: ./sparring
  ~/sparring-source/pyproject.toml: ./pyproject.toml
  ~/sparring-source/README.md: ./README.md

rsync_exclude: ["**/__pycache__"]

setup_commands:
  - pip install ~/sparring-source

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
