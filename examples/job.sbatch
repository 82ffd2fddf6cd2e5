#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1

# The job's state becomes FAILED, with exit code 90, if it did not use verbs.
ibwrap --require verbs --json "ibwrap-$SLURM_JOB_ID.json" mpirun ./app
