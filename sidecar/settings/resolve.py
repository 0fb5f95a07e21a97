"""From validated settings to plain values, with the rules that span several settings."""

from collections.abc import Iterable, Sequence

from sidecar.core.specs import (
    EMPTY_SERVICE_NAME,
    MAX_CHECKS,
    CheckSpec,
    ClientTls,
    Config,
    GrpcSpec,
    KindSpec,
    Limits,
    Peer,
    ServerTls,
    Spiffe,
    Timing,
)
from sidecar.core.vocabulary import Level, Probe
from sidecar.errors import SettingError
from sidecar.parsing.address import (
    Address,
    Target,
    TcpAddress,
    default_authority,
    default_server_name,
    is_pod_address,
    overlap,
    parse_server_name,
)
from sidecar.parsing.text import quote, suggest
from sidecar.settings.declare import spell
from sidecar.settings.model import Policy, Request, Security, TopLevel
from sidecar.settings.shares import with_shares

SERVICE_SETTINGS = ("service", *(f"{probe}_service" for probe in Probe))


def peer(target: Target, security: Security, authority: str | None) -> Peer:
    implied = [spell(name) for name, value in security if name.startswith("tls_") and value]
    spiffe = None
    if security.spiffe or (
        security.spiffe is None and (security.spiffe_socket or security.spiffe_id)
    ):
        if implied:
            raise SettingError(f"spiffe replaces {implied[0]}; remove one of them")
        spiffe, implied = Spiffe(security.spiffe_socket, security.spiffe_id), ["spiffe"]
    if target.tls:
        implied.append("the address's scheme")
    if security.tls is False and implied:
        raise SettingError(f"tls is false, but {implied[0]} turns TLS on; remove one of them")
    if not (security.tls or implied):
        return Peer(target.address)
    _together(security, "tls_client_cert", "tls_client_key")
    tls = ClientTls(
        security.tls_ca_cert,
        security.tls_client_cert,
        security.tls_client_key,
        verify=not security.tls_no_verify,
        spiffe=spiffe,
    )
    name = security.tls_server_name or authority or default_server_name(_as_named(target.address))
    if name.count(":") == 1 or "]:" in name:
        name = name.rpartition(":")[0]
    try:
        return Peer(target.address, tls, parse_server_name(name.strip("[]")))
    except ValueError as error:
        source = "tls-server-name" if security.tls_server_name else "authority"
        raise SettingError(f"{source}: {quote(name)} is not valid: {error}") from None


def _as_named(address: Address) -> Address:
    """The address as a certificate has it. One is seldom issued for a pod's passing address."""
    if isinstance(address, TcpAddress) and is_pod_address(address.host):
        return address._replace(host="localhost")
    return address


def grpc_spec(target: Target, service: str, security: Security, request: Request) -> GrpcSpec:
    app = peer(target, security, request.authority)
    named = _as_named(target.address) if app.tls else target.address
    return GrpcSpec(
        app,
        service,
        authority=request.authority or security.tls_server_name or default_authority(named),
        user_agent=request.user_agent,
        headers=request.rpc_header + request.rpc_header_file,
    )


def check_spec(
    name: str, kind: KindSpec, policy: Policy, probes: Iterable[Probe], liveness: Level
) -> CheckSpec:
    """`liveness` is the level that liveness requires where no setting says."""
    levels = _levels(policy, liveness)
    timing = Timing(policy.timeout, policy.cache_ttl, policy.refresh_interval)
    return CheckSpec(name, kind, timing, {probe: levels[probe] for probe in probes})


def service_checks(settings: TopLevel) -> tuple[CheckSpec, ...]:
    """The checks that the *service settings make: one for each service, shared by its probes."""
    probes_of: dict[str, list[Probe]] = {}
    for probe in Probe:
        for service in getattr(settings, f"{probe}_service") or settings.service:
            probes_of.setdefault(service, []).append(probe)
    if len(probes_of) > MAX_CHECKS:
        raise SettingError(
            f"service: {len(probes_of)} services are more than the limit of {MAX_CHECKS} checks"
        )
    if "" in probes_of and EMPTY_SERVICE_NAME in probes_of:
        raise SettingError(
            f'service: "{EMPTY_SERVICE_NAME}" is also the name of the empty service\'s check;'
            " list both under checks in a config file, with names of their own"
        )
    # An app that has a service just for liveness means what it says there.
    liveness = Level.SERVING if any(settings.liveness_service or ()) else Level.RESPONDING
    return tuple(
        check_spec(
            service or EMPTY_SERVICE_NAME,
            grpc_spec(settings.target, service, settings, settings),
            settings,
            probes,
            liveness,
        )
        for service, probes in probes_of.items()
    )


def config(settings: TopLevel, checks: Sequence[CheckSpec], warnings: list[str]) -> Config:
    for probe, level in _levels(settings, Level.RESPONDING).items():
        if level is not Level.NONE and not any(probe in check.requires for check in checks):
            raise SettingError(
                f"no check joins the {probe} probe; add {probe} to a check's probes,"
                f" or set {probe}-require to none"
            )
    _check_routes(settings, checks)
    _check_ports(settings, checks)
    if settings.watchdog and settings.watchdog < 1:
        raise SettingError(
            "watchdog: under 1s it would end a healthy sidecar; raise it, or write off"
        )
    return Config(
        checks=with_shares(checks),
        listen=settings.listen,
        listen_tls=_server_tls(settings),
        grpc_listen=settings.grpc_listen,
        routes=settings.route,
        limits=Limits(settings.max_connections, settings.header_timeout, settings.idle_timeout),
        drain_delay=settings.drain_delay,
        log_level=settings.log_level,
        log_format=settings.log_format,
        wait_for_files=settings.wait_for_files,
        watchdog=settings.watchdog,
        warnings=(*warnings, *_risks(settings, checks)),
    )


def _levels(policy: Policy, liveness: Level) -> dict[Probe, Level]:
    return {
        Probe.LIVENESS: policy.liveness_require or liveness,
        Probe.READINESS: policy.readiness_require,
        Probe.STARTUP: policy.startup_require,
    }


def _together(model: object, *names: str) -> None:
    given = [spell(name) for name in names if getattr(model, name)]
    missing = [spell(name) for name in names if not getattr(model, name)]
    if given and missing:
        raise SettingError(f"{given[0]} needs {missing[0]} too; give both or neither")


def _server_tls(settings: TopLevel) -> ServerTls | None:
    _together(settings, "listen_tls_cert", "listen_tls_key")
    cert, key = settings.listen_tls_cert, settings.listen_tls_key
    if cert and key:
        return ServerTls(cert, key, settings.listen_tls_client_ca)
    _together(settings, "listen_tls_client_ca", "listen_tls_cert")
    return None


def _check_routes(settings: TopLevel, checks: Sequence[CheckSpec]) -> None:
    for route in settings.route:
        names = [check.name for check in checks if route.probe in check.requires]
        for name in route.checks:
            if name not in names:
                raise SettingError(
                    f"route: {route.path} names {quote(name)}, which is not a check of"
                    f" {route.probe}{suggest(name, names)}"
                )


def _check_ports(settings: TopLevel, checks: Sequence[CheckSpec]) -> None:
    """On the app's port the sidecar would keep the app from starting, and then check itself."""
    for name, listen in (("listen", settings.listen), ("grpc-listen", settings.grpc_listen)):
        for check in checks:
            app = check.kind.peer.address if isinstance(check.kind, GrpcSpec) else None
            if listen and isinstance(app, TcpAddress) and _takes_the_port(listen, app):
                raise SettingError(
                    f"{name}: {quote(str(listen))} is the app's own port (target {app});"
                    " choose another"
                )


def _takes_the_port(listen: TcpAddress, app: TcpAddress) -> bool:
    if is_pod_address(app.host):  # such an app mostly listens on every address, loopback too
        return listen.port == app.port
    return overlap(app, listen) and (app.is_local or app.host == listen.host)


def _risks(settings: TopLevel, checks: Sequence[CheckSpec]) -> Iterable[str]:
    peers = [check.kind.peer for check in checks]
    if any(each and each.tls and not each.tls.verify for each in peers):
        yield "tls-no-verify is on: any certificate is accepted, whatever its issuer, name or dates"
    unused = "; only a grpc check of the top-level target inherits them"
    wants_tls = any(getattr(settings, name) for name in Security.model_fields)
    if wants_tls and not any(each and each.tls for each in peers):
        yield f"no check uses the top-level TLS settings{unused}"
    has_headers = any(check.kind.headers for check in checks)
    if (settings.rpc_header or settings.rpc_header_file) and not has_headers:
        yield f"no check uses the top-level headers{unused}"
    for route in settings.route:
        if route.path == "/healthz" and route.probe is not Probe.LIVENESS:
            yield f"route makes /healthz answer {route.probe}; point liveness probes at /livez"
