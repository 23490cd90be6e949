"""Election, partitioning, the fleet-wide index, and supervision of one pod's workers."""
