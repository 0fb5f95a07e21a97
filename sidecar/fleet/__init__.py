"""The Kubernetes toolkit: `inject`, `audit` and the rules that they share with the charts.

It runs on a workstation or in CI, never in a pod, and imports nothing that serves.
"""
