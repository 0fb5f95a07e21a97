"""The log's two formats, text and JSON, and the set-up that sends it to stderr."""

import json
import logging

from sidecar.log.stderr import Stderr
from sidecar.parsing.duration import format_time
from sidecar.parsing.text import escape

log = logging.getLogger("sidecar")


def configure_log(level: str, format_: str) -> None:
    """Send the log to stderr. For commands; the API leaves logging alone."""
    handler = Stderr()
    handler.setFormatter(_LogFormatter(as_json=format_ == "json"))
    # Libraries stay silent. They log the app's own text, unmasked and once for each run.
    logging.basicConfig(handlers=[handler], level=logging.CRITICAL, force=True)
    logging.getLogger("asyncio").setLevel(logging.ERROR)  # where a bug in the sidecar would show
    logging.captureWarnings(True)
    log.setLevel(level.upper())


class _LogFormatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = format_time(record.created)
        message = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message += f": {record.exc_info[1]!r}"
        if not self._as_json:
            return f"{when} {record.levelname:7} {escape(message)}"
        fields = getattr(record, "fields", {})
        return json.dumps(
            {"time": when, "level": record.levelname.lower(), "message": message, **fields}
        )
