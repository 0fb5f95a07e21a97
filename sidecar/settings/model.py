"""Every top-level setting. The flags follow from here, and so does what `make generate` writes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from sidecar import __version__
from sidecar.core.specs import Route
from sidecar.core.vocabulary import Level
from sidecar.parsing.address import Address, ListenAddress, Target
from sidecar.parsing.headers import Header
from sidecar.settings import values
from sidecar.settings.declare import Form, Given, setting
from sidecar.settings.sources import CHECKS, FILE_WARNING, POD_PROBES, FileSource, VariablesSource

ENV_PREFIX = "SIDECAR_"

APP = "the app"
PROBES = "what each probe asks"
TIMING = "timing"
LISTENER = "the listener"
TLS = "TLS and headers towards the app"
PROCESS = "the process"
GROUPS = (APP, PROBES, TIMING, LISTENER, TLS, PROCESS)

_PAIRS = "str | Sequence[str] | Mapping[str, str]"

BOOL = Form(values.boolean, "BOOL", "scalar", "bool")
DURATION = Form(values.duration, "DURATION", "duration", "float | str | timedelta")
TIMEOUT = replace(DURATION, read=values.positive_duration)
INTERVAL = replace(DURATION, read=values.interval, schema="scalar")
COUNT = Form(values.count, "N", "count", "int")
LEVEL = Form(values.level, "LEVEL", "level", f"Literal{list(map(str, Level))}")
FILE = Form(values.path, "FILE", python="str | PathLike[str]")
TEXT = Form(values.ascii_text)
NAME = Form(values.ascii_text, "NAME")
NAMES = Form(values.services, "NAMES", "several", "str | Sequence[str]", repeatable=True)
TARGET = Form(values.target, "ADDRESS", python="str | int")
LISTEN = replace(TARGET, read=values.listen)
OPTIONAL_LISTEN = replace(TARGET, read=values.optional_listen, schema="scalar")
AGENT = Form(values.agent, "ADDRESS", python=FILE.python)
SPIFFE_ID = Form(values.spiffe_id, "ID")
ROUTES = Form(values.routes, "PATH=PROBE", "entries", _PAIRS, repeatable=True)
HEADERS = Form(values.headers, "HEADER", "entries", _PAIRS, repeatable=True)
HEADER_FILES = replace(HEADERS, read=values.header_files)
LOG_LEVEL = Form(
    values.choice("debug", "info", "warning", "error", warn="warning"), "LEVEL", "logLevel"
)
LOG_FORMAT = Form(values.choice("text", "json"), "FORMAT", "logFormat")


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)  # most are only ever inherited from


class Policy(_Model):
    """What any check inherits and may override."""

    timeout: Annotated[float, TIMEOUT] = setting(
        "800ms", TIMING, "for the connection and the call together; keep it below the prober's own"
    )
    cache_ttl: Annotated[float, DURATION] = setting(
        "1s", TIMING, "how long an answer is reused; 0 for never"
    )
    refresh_interval: Annotated[float | None, INTERVAL] = setting(
        "off", TIMING, "also check in the background this often, and answer probes at once"
    )
    liveness_require: Annotated[Level | None, LEVEL] = setting(
        None, PROBES, "serving, responding, connected or none; serving makes /healthz strict",
        shown="responding, or serving if liveness-service names one",
    )  # fmt: skip
    readiness_require: Annotated[Level, LEVEL] = setting("serving", PROBES, "for /readyz")
    startup_require: Annotated[Level, LEVEL] = setting("serving", PROBES, "for /startupz")


class Security(_Model):
    """How a connection is secured."""

    tls: Annotated[bool | None, BOOL] = setting(
        None, TLS, "use TLS; any tls-* setting does so too", shown="off"
    )
    tls_ca_cert: Annotated[str | None, FILE] = setting(
        None, TLS, "roots to trust", shown="the system's"
    )
    tls_client_cert: Annotated[str | None, FILE] = setting(
        None, TLS, "the sidecar's certificate, for mTLS"
    )
    tls_client_key: Annotated[str | None, FILE] = setting(None, TLS, "its key", secret=True)
    tls_server_name: Annotated[str | None, NAME] = setting(
        None, TLS, "the name to expect in the app's certificate",
        shown="the host of authority or target",
    )  # fmt: skip
    tls_no_verify: Annotated[bool, BOOL] = setting(
        "off", TLS, "accept any certificate from the app"
    )
    spiffe: Annotated[bool | None, BOOL] = setting(
        None, TLS, "use mTLS with an SVID from the SPIFFE Workload API", shown="off"
    )
    spiffe_socket: Annotated[Address | None, AGENT] = setting(
        None, TLS, "the address of that API", shown="SPIFFE_ENDPOINT_SOCKET"
    )
    spiffe_id: Annotated[str | None, SPIFFE_ID] = setting(
        None, TLS, "the ID that the app must have", shown="any in the sidecar's trust domain"
    )


class Request(_Model):
    """What a gRPC or HTTP request carries."""

    rpc_header: Annotated[tuple[Header, ...], HEADERS] = setting(
        "", TLS, '"Name: value" to send; repeat the flag for more', secret=True
    )
    rpc_header_file: Annotated[tuple[Header, ...], HEADER_FILES] = setting(
        "", TLS, '"Name: PATH" or "Name: Bearer /PATH", for a secret that rotates', secret=True
    )
    authority: Annotated[str | None, NAME] = setting(
        None, TLS, "the :authority header", shown="tls-server-name, or from the target"
    )
    user_agent: Annotated[str, TEXT] = setting(
        f"grpc-health-sidecar/{__version__}", TLS, "the user-agent header",
        shown="grpc-health-sidecar/VERSION",
    )  # fmt: skip


class TopLevel(Request, Security, Policy):
    """The settings, from the values that it is given and nothing else."""

    target: Annotated[Target, TARGET] = setting(
        "localhost:50051", APP, "host:port, unix:PATH, or grpcs://host:port for TLS"
    )
    service: Annotated[tuple[str, ...], NAMES] = setting(
        "", APP, "services that every probe checks", shown="the empty name"
    )
    config: Annotated[str | None, FILE] = setting(
        None, APP, "a YAML or JSON file of settings and checks"
    )
    liveness_service: Annotated[tuple[str, ...] | None, NAMES] = setting(
        None, PROBES, "services for /healthz alone", shown="service"
    )
    readiness_service: Annotated[tuple[str, ...] | None, NAMES] = setting(
        None, PROBES, "services for /readyz alone", shown="service"
    )
    startup_service: Annotated[tuple[str, ...] | None, NAMES] = setting(
        None, PROBES, "services for /startupz alone", shown="service"
    )
    listen: Annotated[ListenAddress, LISTEN] = setting(
        ":8099", LISTENER, ":port for every address, or host:port"
    )
    route: Annotated[tuple[Route, ...], ROUTES] = setting(
        "", LISTENER, "more paths, such as /health=readiness"
    )
    grpc_listen: Annotated[ListenAddress | None, OPTIONAL_LISTEN] = setting(
        "off", LISTENER, "also answer in gRPC, here"
    )
    listen_tls_cert: Annotated[str | None, FILE] = setting(
        None, LISTENER, "answer in HTTPS with this certificate"
    )
    listen_tls_key: Annotated[str | None, FILE] = setting(None, LISTENER, "its key", secret=True)
    listen_tls_client_ca: Annotated[str | None, FILE] = setting(
        None, LISTENER, "require client certificates signed by these roots"
    )
    max_connections: Annotated[int, COUNT] = setting(
        "512", LISTENER, "at the cap, the longest-idle connection makes room"
    )
    header_timeout: Annotated[float, TIMEOUT] = setting(
        "5s", LISTENER, "to send a request or take a reply"
    )
    idle_timeout: Annotated[float, TIMEOUT] = setting(
        "620s", LISTENER, "between requests; keep it above the balancer's own"
    )
    wait_for_files: Annotated[bool, BOOL] = setting(
        "off", PROCESS, "start even if a check's certificate, key or token file is not usable yet"
    )
    drain_delay: Annotated[float, DURATION] = setting(
        "0s", PROCESS, "after SIGTERM, fail readiness and keep serving for this long"
    )
    watchdog: Annotated[float | None, INTERVAL] = setting(
        "off", PROCESS, "exit with code 14 if the sidecar hangs for this long, to be restarted"
    )
    log_level: Annotated[str, LOG_LEVEL] = setting("info", PROCESS, "debug, info, warning or error")
    log_format: Annotated[str, LOG_FORMAT] = setting("text", PROCESS, "text or json")


class Settings(BaseSettings, TopLevel):
    """Flags or arguments beat the variables, which beat the config file."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, enable_decoding=False)

    _given: dict[str, Given] = PrivateAttr()

    @property
    def given(self) -> dict[str, Given]:
        """What the sources said, with the file's list of checks still unread."""
        return self._given

    @model_validator(mode="wrap")
    @classmethod
    def _remember(cls, given: dict[str, Any], validate: Callable[[Any], Self]) -> Self:
        others = (CHECKS, POD_PROBES, FILE_WARNING)
        settings = validate({name: each for name, each in given.items() if name not in others})
        settings._given = given
        return settings

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, VariablesSource(cls), FileSource(cls)
