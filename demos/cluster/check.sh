#!/usr/bin/env bash
# Runs the batch scripts under a one-node SLURM of its own, which no network can reach.
# Needs root, the environment on PATH, and Debian's slurm-wlm, munge and iproute2.
set -euo pipefail
if [[ $$ != 1 ]]; then
    # As the first process of its own namespace, it takes every daemon with it when it ends.
    exec unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0"
fi
scripts=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'tail -n 40 "$scratch"/*.out; rm -rf "$scratch"' EXIT
cd "$scratch"

start_slurm() {
    hostname localhost
    ip link set lo up
    # Name look-ups give no IPv4 address while the only one is 127.0.0.1.
    ip address add 127.0.0.2/8 dev lo
    chmod 755 .
    mungekey --create --keyfile "$scratch/munge.key"
    munged --force --key-file munge.key --socket "$scratch/munge.socket" \
        --pid-file "$scratch/munge.pid" --log-file "$scratch/munge.log" \
        --seed-file "$scratch/munge.seed"
    export SLURM_CONF=$scratch/slurm.conf
    cat >"$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=localhost
AuthInfo=socket=$scratch/munge.socket,cred_expire=10
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2
PartitionName=only Nodes=localhost Default=YES
CONF
    slurmctld
    slurmd
}

await() {
    for _ in $(seq 6000); do
        "$@" && return
        sleep 0.1
    done
    echo "Gave up waiting for: $*" >&2
    exit 1
}

queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

start_slurm
dolfinx-besov init darcy .
small=(--set prior.wavelet=db2 --set prior.max_level=2 --set prior.shifts=2)

echo "A job is warned, requeues itself and finishes."
job=$(sbatch --parsable --output requeue.out "$scripts/requeue.sbatch" \
    problem.toml --output requeued "${small[@]}")
await test -e requeued/checkpoint.npz
scancel --batch --signal USR1 "$job"
await queue_is_empty
grep -q "Stopped early" requeue.out
grep -q "Resuming" requeue.out
scontrol show job "$job" | grep -z "JobState=COMPLETED.*Restarts=1.*ExitCode=0:0" >/dev/null

echo "A cancelled job saves and stays cancelled."
job=$(sbatch --parsable --output cancel.out "$scripts/requeue.sbatch" \
    problem.toml --output cancelled "${small[@]}")
await test -e cancelled/checkpoint.npz
scancel "$job"
await queue_is_empty
grep -q "Stopped early" cancel.out
scontrol show job "$job" | grep -z "JobState=CANCELLED.*Restarts=0" >/dev/null

echo "An array writes a result for each task."
sbatch --output "array-%a.out" "$scripts/array.sbatch" problem.toml array "${small[@]}"
await queue_is_empty
ls array/p{1,1.5,2}/summary.json

echo "srun resumes the cancelled job with PMI, and is refused without."
fit=(dolfinx-besov run problem.toml --output cancelled "${small[@]}")
srun --ntasks 2 --mpi none "${fit[@]}" &>unconnected.out && exit 1
grep -q "not connected by MPI" unconnected.out
srun --ntasks 2 --mpi pmi2 "${fit[@]}" &>srun.out
grep -q '"ranks": 2' cancelled/summary.json
echo "All of it held under $(sinfo --version)."
