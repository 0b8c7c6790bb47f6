#!/usr/bin/env bash
#SBATCH --job-name=singa
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Usage: sbatch [OPTION...] examples/slurm/train.sbatch [FLAG...]
#
# Trains until the job is done, however often it is pre-empted or reaches its
# time limit. The flags are singa's; without any it trains the Fashion-MNIST CNN
# with a worker in each task. Submit it from the folder that has ./singa, or set
# SINGA. See docs/mpi.md.
set -u

if (($# == 0)); then
  set -- -conf examples/fashion-mnist/cnn.conf \
    -override "cluster { nworkers_per_group: $SLURM_NTASKS }"
fi

# With no checkpoint yet, -resume starts afresh.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  "${SINGA:-./singa}" "$@" -resume
status=$?

# A signal has stopped the tasks: the warning of the time limit (138), or that
# of pre-emption (143). After scancel the job is no longer running.
if ((status == 138 || status == 143)) &&
  [[ $(squeue --noheader --format=%T --job="$SLURM_JOB_ID") == RUNNING ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
