"""YAML and JSON text to values, and changed values back into the same text."""
