#!/bin/bash
#SBATCH --job-name=scanbench
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00
#SBATCH --requeue

# Submit it with the environment active, in a folder that outlives the job. Submit it again to resume.
srun --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  bench run --method tr3d --data scannet "$@"
