#!/usr/bin/env bash
# Runs one Sparring command on a Ray cluster that lasts as long as the Slurm job. With Sparring's environment
# active, and at the same path on every node:
#   sbatch --nodes=4 deploy/slurm.sh train env=my_envs:make resources.runners=100 output=runs/maze
# Two minutes before the time limit the run is saved. Submit the same command again to go on.
#SBATCH --job-name=sparring
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --no-kill
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
head=$(python -c 'import ray; print(ray.util.get_node_ip_address())')
export RAY_AUTH_TOKEN RAY_ADDRESS=$head:6379
export RAY_TMPDIR=/tmp/ray-$UID # short enough for a socket's path, and no other user's
export RAY_health_check_failure_threshold=10 # a node outlives 20 s without the network

# Slurm ends these steps with the job. `ray symmetric-run` is not used: it reports success when Ray fails to
# start, and passes no SIGTERM on to the command.
step=(srun --ntasks-per-node=1 --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --no-kill)
"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
    ray start --block --head --node-ip-address="$head" --port=6379 --num-cpus=$((SLURM_CPUS_ON_NODE - 1)) \
    --include-dashboard=false --disable-usage-stats &
workers=$((SLURM_JOB_NUM_NODES - 1))
if ((workers)); then
    "${step[@]}" --nodes=$workers --ntasks=$workers --exclude="$SLURMD_NODENAME" \
        ray start --block --address="$RAY_ADDRESS" &
fi

# Sparring refuses a run that does not fit the nodes that have joined.
timeout 300 python - <<'PYTHON' || { echo "Ray did not start on all $SLURM_JOB_NUM_NODES nodes." >&2; exit 1; }
import os, time, ray
ray.init(logging_level="error")
while sum(node["Alive"] for node in ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)
PYTHON

exec sparring "$@"
