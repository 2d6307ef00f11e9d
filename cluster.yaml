# A Ray cluster on AWS: a head, and workers that come and go with demand.
# Make the roles in deploy/aws-roles.yaml once, then from this folder: `ray up cluster.yaml`. See docs/deploying.md.
cluster_name: sparring
max_workers: 24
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
  image: rayproject/ray:2.61.0-py314-cpu # also for GPU nodes: torch's wheel brings its own CUDA
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAY_JOB_STOP_WAIT_TIME_S=60 # time for a stopped job to save its replay
    - --env RAY_health_check_failure_threshold=10 # a node outlives 20 s without the network

head_node_type: head

available_node_types:
  head:
    # The driver, and the learner unless resources.learners is set, get these cores to themselves.
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      IamInstanceProfile: {Name: sparring-head}
      # AWS's newest image with Docker and NVIDIA's driver. torch has CUDA 13, which needs driver 580 or
      # later; Ray's default image has an older one.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}
  cpu:
    # For runners. A lost runner is replaced while training goes on, so these are spot instances.
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: c7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: &worker {Name: sparring-worker}
      ImageId: *image
      BlockDeviceMappings: *disk
  learner:
    # For learners without a GPU. A lost learner sends the run back to its checkpoint, so these are on demand.
    min_workers: 0
    max_workers: 4
    resources: {CPU: 0, learner: 1}
    node_config:
      InstanceType: m7i.2xlarge
      IamInstanceProfile: *worker
      ImageId: *image
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    docker:
      worker_run_options: [--gpus all]
    node_config:
      InstanceType: g6.xlarge
      IamInstanceProfile: *worker
      ImageId: *image
      BlockDeviceMappings: *disk

file_mounts:
  ~/sparring-source/sparring: ./sparring
  ~/sparring-source/pyproject.toml: ./pyproject.toml
  ~/sparring-source/constraints.txt: ./constraints.txt
  ~/sparring-source/README.md: ./README.md

rsync_exclude: ["**/__pycache__"]

setup_commands:
  # Docker makes ~/sparring-source as root, so pip builds in a copy. The constraints give a node that starts
  # next week the head's versions. The autoscaler needs boto3, and so do MLflow's artifacts in S3.
  - >-
    cd "$(mktemp -d)" && cp -r ~/sparring-source/. . &&
    pip install --no-cache-dir --constraint constraints.txt . boto3

head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
