#!/usr/bin/env bash
# One fit for each prior exponent p, side by side, into out/p1, out/p1.5 and out/p2.
#   sbatch array.sbatch problem.toml out
# Submit it with the environment activated. Submitted again, it resumes the unfinished fits.
#SBATCH --job-name=besov-array
#SBATCH --array=0-2
#SBATCH --ntasks=1
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@300

exponents=(1 1.5 2)
p=${exponents[SLURM_ARRAY_TASK_ID]}
# With exec, the warning reaches the fit, which saves and exits with 75.
exec mpirun -n "$SLURM_NTASKS" dolfinx-besov run "$1" --output "$2/p$p" --set "prior.p=$p" "${@:3}"
