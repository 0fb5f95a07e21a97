"""What the running sidecar has seen lately, which a check that passes now cannot show."""

import json
from contextlib import suppress

from sidecar.commands.doctor.findings import Past
from sidecar.commands.running import client
from sidecar.commands.running.discovery import Running
from sidecar.parsing.address import parse_listen
from sidecar.parsing.text import escape

_SHOWN = 10
_PATIENCE = 2.0


def recent_past(running: Running) -> Past:
    """Empty if it does not say: it may want a client certificate, or have a route at that path."""
    secure = client.securing(None, None) if running.tls else None
    with suppress(OSError, ValueError, KeyError):
        _, body = client.get(
            parse_listen(running.listen), "/history?format=json", secure, _PATIENCE
        )
        history = json.loads(body)
        earlier, latest = history["changes"][:-_SHOWN], history["changes"][-_SHOWN:]
        warnings = [escape(f"at {each['time']}, {each['message']}") for each in history["warnings"]]
        return Past(history["started"], tuple(latest), len(earlier), tuple(warnings))
    return Past()
