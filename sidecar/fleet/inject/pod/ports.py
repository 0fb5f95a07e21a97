"""A port for the sidecar that the pod does not use, and that the kubelet can reach."""

import itertools
import re
from collections.abc import Sequence

from sidecar.core.specs import Config
from sidecar.errors import SettingError
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.probes.translate import ProbeQuestion
from sidecar.fleet.kubernetes.fields import Field, all_containers, strings
from sidecar.fleet.kubernetes.pods import declared_tcp_ports
from sidecar.fleet.rules import FIRST_PORT, PORT_MENTION


def port_names(spec: Field) -> list[str]:
    return [port["name"].text() for each in all_containers(spec) for port in each["ports"].items()]


def free_port(spec: Field, options: InjectOptions, questions: Sequence[ProbeQuestion]) -> int:
    """Apps need not declare their ports, so any number in their arguments or variables counts."""
    containers = [each.value for each in all_containers(spec)]
    connections = [dict(each.connection) for each in questions]
    texts = strings([containers, connections, options])
    taken = {number for text in texts for number in re.findall(PORT_MENTION, text)}
    return next(port for port in itertools.count(FIRST_PORT) if str(port) not in taken)


def check_listeners(config: Config, spec: Field) -> None:
    """Raises SettingError for what `serve` accepts, but what would break this pod."""
    taken = {port for container in all_containers(spec) for port in declared_tcp_ports(container)}
    for name, address in (("listen", config.listen), ("grpc-listen", config.grpc_listen)):
        if address is None:
            continue
        if not 0 < address.port < 65536 or address.port in taken:
            raise SettingError(f"{name}: the port {address.port} is not free; choose another")
        taken.add(address.port)
        on_node = address.is_local and spec["hostNetwork"].value is True
        if name == "listen" and address.host not in ("", "0.0.0.0") and not on_node:
            raise SettingError(f"listen: the kubelet asks the pod's address; write :{address.port}")
    if config.listen_tls and config.listen_tls.client_ca:
        raise SettingError(
            "listen-tls-client-ca would lock out the kubelet, which has no client certificate;"
            " remove it"
        )
