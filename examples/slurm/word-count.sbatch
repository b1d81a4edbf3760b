#!/bin/bash
# sbatch word-count.sbatch INPUT OUTPUT
#
# Counts words on three nodes. If the job reaches its time limit or is pre-empted, submit it again:
# it keeps the work that is on the nodes it then gets.
#
#SBATCH --job-name=word-count
#SBATCH --nodes=3
#SBATCH --exclusive
#SBATCH --time=10
# Without this, Slurm ends the allocation when any one node fails.
#SBATCH --no-kill

exec mr-run --slurm "$1" -m :words -r :sum -R 6 -o "$2" --resume
