"""The preflight runs this in the sidecar's image, which may be of any version."""

import re
import sys

from sidecar import __version__


def numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)[:3]]


oldest, message = sys.argv[1:]
if numbers(__version__) < numbers(oldest):
    sys.exit(message.format(version=__version__))
