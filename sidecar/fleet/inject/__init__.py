"""Adds the sidecar to manifests. `fleet/yaml_edit` owns their text; this folder sees values."""
