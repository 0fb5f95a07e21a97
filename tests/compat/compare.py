"""Compares what is observed now with a recording."""

import json

from tests.compat import V1, V2, early_recordings
from tests.compat.changes import GONE, is_intended


def assert_holds(stored, name, now):
    """`stored` is a release's folder, and `name` one of its recordings."""
    recorded = json.loads((stored / f"{name}.json").read_text())
    if stored in (V1, V2):
        recorded = early_recordings.translate(recorded)
    found = list(differences(f"{stored.name} > {name}", recorded, now))
    assert not found, "\n".join(["these are not in changes.py:", *found])


def differences(place, recorded, now):
    """A later release may add keys, and make the changes that `changes.py` lists."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key, value in recorded.items():
            yield from differences(f"{place} > {key}", value, now.get(key, GONE))
    elif isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        for index, pair in enumerate(zip(recorded, now, strict=True)):
            yield from differences(f"{place} > {index}", *pair)
    elif now != recorded and not is_intended(place, recorded, now):
        yield f"{place} was {recorded!r}, and is {now!r}"
