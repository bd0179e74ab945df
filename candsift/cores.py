"""Find out how many cores this job may use."""

import os

# SLURM, PBS, Torque, Grid Engine and LSF say in these how many cores they have granted. They do not
# always confine the job to that many.
_ALLOCATION_VARIABLES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
)


def count_workers(requested: int | None = None) -> int:
    """Return the number asked for, or else what affinity, cgroups and the batch system allow."""
    if requested and requested > 0:
        return requested
    import joblib

    n_cores = joblib.cpu_count()
    for name in _ALLOCATION_VARIABLES:
        granted = os.environ.get(name, "")
        if granted.isdecimal() and int(granted) > 0:
            return min(n_cores, int(granted))
    return n_cores
