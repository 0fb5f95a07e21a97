"""Adds, upgrades and removes the sidecar of one pod."""
