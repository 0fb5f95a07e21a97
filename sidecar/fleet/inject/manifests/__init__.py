"""Finds the pods in files of manifests, and reports what became of each."""
