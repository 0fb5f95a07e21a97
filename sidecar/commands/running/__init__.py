"""How `drain`, `status` and `doctor` find a running sidecar and ask it."""
