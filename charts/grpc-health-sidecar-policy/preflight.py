"""Runs in the sidecar's image, which may be of any version: `preflight.py OLDEST MESSAGE`."""

import os
import re
import sys

from sidecar import __version__


def numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)[:3]]


oldest, message = sys.argv[1:]
if numbers(__version__) < numbers(oldest):
    sys.exit(message.format(version=__version__))
os.execlp("grpc-health-sidecar", "grpc-health-sidecar", "serve", "--dry-run", "--wait-for-files")
