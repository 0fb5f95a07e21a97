"""`audit`: what is wrong in a fleet, and what adding the sidecar would break."""
