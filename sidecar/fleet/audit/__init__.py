"""`audit`: which workloads have the sidecar, and what is wrong, from their pods alone."""
