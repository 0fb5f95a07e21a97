"""The Secrets that annotations name, mounted where the library chart mounts them."""

from typing import Any, NamedTuple

from sidecar.errors import SettingError
from sidecar.fleet.chart_defaults import SECRETS
from sidecar.fleet.inject.options import InjectOptions
from sidecar.parsing.flags import PROGRAM

DIRECTORY = f"/etc/{PROGRAM}"

_CLIENT, _TOKEN = SECRETS["clientCertificate"], SECRETS["token"]
_FILES = {
    "ca-secret": ("ca", {"tls-ca-cert": SECRETS["ca"]["key"]}),
    "client-certificate-secret": (
        "client",
        {"tls-client-cert": _CLIENT["certificateKey"], "tls-client-key": _CLIENT["privateKeyKey"]},
    ),
    "token-secret": ("token", {"rpc-header-file": _TOKEN["key"]}),
}


class Mounted(NamedTuple):
    """A volume of the sidecar's own."""

    folder: str
    source: dict[str, Any]

    @property
    def volume(self) -> dict[str, Any]:
        return {"name": f"{PROGRAM}-{self.folder}", **self.source}

    @property
    def mount(self) -> dict[str, Any]:
        path = f"{DIRECTORY}/{self.folder}"
        return {"name": self.volume["name"], "mountPath": path, "readOnly": True}


def mount_secrets(options: InjectOptions) -> tuple[InjectOptions, list[Mounted]]:
    """The options, with the settings that point at each Secret's files. Raises SettingError."""
    options, mounted = dict(options), []
    for option, (folder, files) in _FILES.items():
        if option not in options:
            continue
        items = [{"key": key, "path": key} for key in files.values()]
        mounted.append(Mounted(folder, {"secret": {"secretName": options[option], "items": items}}))
        for setting, key in files.items():
            text = f"{DIRECTORY}/{folder}/{key}"
            if setting == "rpc-header-file":
                text = f"{options.get(setting, '')}\n{_TOKEN['header']}: {_TOKEN['scheme']} {text}"
            elif setting in options:
                raise SettingError(f"{option} sets {setting}, which is also given; keep one")
            options[setting] = text.strip()
    return options, mounted
