"""How many cores this job may use."""

import os

# What SLURM, PBS, Torque, Grid Engine and LSF grant, where they do not also confine the job.
_ALLOCATIONS = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
)


def count_workers(requested: int | None = None) -> int:
    """The number asked for, or else what CPU affinity, cgroups and the batch system allow."""
    if requested and requested > 0:
        return requested
    import joblib

    granted = (os.environ.get(name, "") for name in _ALLOCATIONS)
    allocation = next((int(text) for text in granted if text.isdecimal() and int(text)), None)
    return min(joblib.cpu_count(), allocation or joblib.cpu_count())
