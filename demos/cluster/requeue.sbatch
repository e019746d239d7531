#!/usr/bin/env bash
# A fit that outlasts its time limit: it saves, goes back into the queue and resumes.
#   sbatch requeue.sbatch problem.toml --output out
# Submit it with the environment activated. The arguments are those of `dolfinx-besov run`.
#SBATCH --job-name=besov
#SBATCH --ntasks=2
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# The warning must come earlier than the longest step of the fit takes.
#SBATCH --signal=B:USR1@600

# Only this shell gets the warning, and it acts on signals only while in `wait`.
mpirun -n "$SLURM_NTASKS" dolfinx-besov run "$@" &
fit=$!
trap 'kill -USR1 "$fit"' USR1
# After scancel or pre-emption, stay until the fit has saved, and leave requeueing to SLURM.
# USR1 is passed on, since Open MPI's mpirun answers TERM by killing the ranks a second later.
trap 'cancelled=1; kill -USR1 "$fit"' TERM
while kill -0 "$fit" 2>/dev/null; do
    wait "$fit"
done
wait "$fit"
status=$?

if [[ $status == 75 && ! $cancelled ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
