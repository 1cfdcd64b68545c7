#!/usr/bin/env bash
# Two machines of four GPUs, on a queue that may stop the job and start it again.
# Submit it from the project's folder, with antcli's environment active: sbatch slurm.sh
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=12:00:00
#SBATCH --requeue
set -euo pipefail

export OMP_NUM_THREADS=8  # for each of a machine's four processes
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

everywhere() {
    srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node 4 --rdzv-backend c10d \
        --rdzv-endpoint "$first:29500" --rdzv-id "$SLURM_JOB_ID" -m antcli -- "$@"
}

# Each command skips what it has done already, so the job can run any number of times.
everywhere extract videos/
everywhere train manta-breakfast --name paper --split all --resume
everywhere sample --run paper --n 25
antcli evaluate --run paper
