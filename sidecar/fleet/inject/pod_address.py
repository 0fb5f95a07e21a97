"""`$(POD_IP)`: the pod's address, which only a running sidecar knows.

Settings that name it are still checked before they are written, with a stand-in in its place.
"""

import re

from sidecar.fleet.rules import POD_IP_REFERENCE, POD_IP_VARIABLE

ENTRY = {"name": POD_IP_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
"""The first of every sidecar's variables."""

_REFERENCE = re.escape(POD_IP_REFERENCE)
_AS_HOST = re.compile(rf"\[{_REFERENCE}\]|(?<![\w.-]){_REFERENCE}(?![\w.-])")


def with_stand_in(text: str, setting: str = "") -> str:
    """The app is then on localhost, and a listener on every address, as the kubelet needs it."""
    return _AS_HOST.sub("0.0.0.0" if setting.endswith("listen") else "localhost", text)
