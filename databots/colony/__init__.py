"""Several bots on one job, and their evolution."""
