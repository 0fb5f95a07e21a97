"""Accepts probers' connections, and holds them to the limits. It knows nothing of probes."""
