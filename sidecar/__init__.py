"""HTTP health probes for an app that speaks only gRPC.

The names in `__all__` are the public API. They load on first use, so that the light
commands do not pay for aiohttp, grpcio and pydantic.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidecar.api import Bridge, Options, Probe, Reason, SettingError, Verdict, serve

__version__ = "0.4.0"
try:  # written by the build
    __revision__: str = importlib.import_module("sidecar._build").REVISION
except ImportError:
    __revision__ = "unknown"

__all__ = ["Bridge", "Options", "Probe", "Reason", "SettingError", "Verdict", "serve"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import sidecar.api

        return getattr(sidecar.api, name)
