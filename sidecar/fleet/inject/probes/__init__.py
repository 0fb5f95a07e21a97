"""From the probes of one pod to the settings, checks and mounts that ask the same."""
