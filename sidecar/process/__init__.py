"""What the sidecar needs as a process: its CPU, its memory and its threads."""
