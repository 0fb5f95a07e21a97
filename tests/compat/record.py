"""Records the version that is checked out: `python -m tests.compat.record FOLDER`."""

import json
import sys
from pathlib import Path

from tests.compat import observe, observe_pods


def record(stored):
    found = {
        "api": observe.api(),
        "audited": observe_pods.audited(stored),
        "configs": observe.configs(stored),
        "flags": observe.flags(),
        "injected": observe_pods.injected(stored),
        "methods": observe.methods(stored),
        "monitoring": observe_pods.monitoring(stored),
        "policy": observe_pods.policy(stored),
        "served": observe.served(),
        "values": observe_pods.values(stored),
    }
    for name, value in found.items():
        # Mode "x" never replaces a recording.
        with (stored / f"{name}.json").open("x") as file:
            print(json.dumps(value, indent=1, sort_keys=True), file=file)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
