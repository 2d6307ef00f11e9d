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
workers=$((SLURM_JOB_NUM_NODES - 1))
head=127.0.0.1
if ((workers)); then
    # This node's address as the others see it. Its own name may resolve to a loopback address here.
    head=$(srun --nodes=1 --ntasks=1 --exclude="$SLURMD_NODENAME" printenv SLURM_LAUNCH_NODE_IPADDR)
fi
export RAY_AUTH_TOKEN RAY_ADDRESS=$head:6379
export RAY_TMPDIR=/tmp/ray-$UID # short enough for a socket's path, and no other user's
export RAY_health_check_failure_threshold=10 # a node outlives 20 s without the network

wait_for_nodes() {
    timeout 300 python - "$1" <<'PYTHON' || { echo "Ray did not start on $1 of the job's nodes." >&2; exit 1; }
import contextlib, sys, time, ray
while not (ray.is_initialized() and sum(node["Alive"] for node in ray.nodes()) >= int(sys.argv[1])):
    time.sleep(1)
    with contextlib.suppress(ConnectionError):
        ray.init(ignore_reinit_error=True, logging_level="critical")
PYTHON
}

# Slurm ends these steps with the job. `ray symmetric-run` is not used: it reports success when Ray fails to
# start, and passes no SIGTERM on to the command.
step=(srun --ntasks-per-node=1 --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --no-kill)
"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
    ray start --block --head --node-ip-address="$head" --port=6379 --num-cpus=$((SLURM_CPUS_ON_NODE - 1)) \
    --include-dashboard=false --disable-usage-stats &
if ((workers)); then
    wait_for_nodes 1 # `ray start` gives up on a head that is slow to start
    "${step[@]}" --nodes=$workers --ntasks=$workers --exclude="$SLURMD_NODENAME" \
        ray start --block --address="$RAY_ADDRESS" &
fi
wait_for_nodes "$SLURM_JOB_NUM_NODES" # Sparring refuses a run that does not fit those that have joined

exec sparring "$@"
