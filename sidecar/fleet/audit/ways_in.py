"""How a pod got its sidecar, and so where a fix has to be made."""

from collections.abc import Mapping
from enum import Enum, auto

from sidecar.fleet import rules
from sidecar.fleet.kubernetes.fields import Field
from sidecar.parsing.flags import PROGRAM
from sidecar.parsing.text import unquote

RESTART = "Then restart the workload."

_CREDENTIALS = ("tls", "spiffe", "rpcheader", "casecret", "clientcertificatesecret", "tokensecret")
"""How the folded names of those settings begin."""


class WayIn(Enum):
    POLICY = auto()
    INJECT = auto()
    UNKNOWN = auto()
    """The library chart, a hand, 0.1.0's `inject`, and the policy before 0.4.0 leave no mark."""


def way_in(pod: Field) -> WayIn:
    if pod["metadata"]["annotations"][rules.RECORD_ANNOTATION]:
        return WayIn.INJECT
    if pod["metadata"]["labels"][rules.ADDED_BY_LABEL].value == "policy":
        return WayIn.POLICY
    return WayIn.UNKNOWN


def own_annotations(pod: Field) -> Mapping[str, str]:
    """Those under the project's prefix, by their folded names."""
    annotations = pod["metadata"]["annotations"]
    return {
        rules.fold(key.removeprefix(rules.PREFIX)): unquote(str(value))
        for key, value in annotations.mapping().items()
        if key.startswith(rules.PREFIX)
    }


def gives_credentials(settings: Mapping[str, str]) -> bool:
    """Whether these, by their folded names, have the sidecar use TLS or send a header."""
    return settings.get("target", "").startswith("grpcs://") or any(
        name.startswith(_CREDENTIALS) and value.lower() not in ("", *rules.FALSE)
        for name, value in settings.items()
    )


def how_to_set(pod: Field, annotation: str, chart_value: str) -> tuple[str, str]:
    """Where to change something that has an annotation and a value of the charts.

    The second sentence, if there is one, asks for a restart.
    """
    way = way_in(pod)
    is_annotated = rules.fold(annotation) in own_annotations(pod)
    if way is WayIn.INJECT and is_annotated:
        return f"Change the annotation {rules.PREFIX}{annotation}, and run `inject --upgrade`.", ""
    if way is WayIn.INJECT:
        flag = "--image IMAGE" if annotation == "image" else f"--set {annotation}=VALUE"
        return f"Run the manifest through `inject --upgrade {flag}`, and deploy it.", ""
    if is_annotated:
        return f"Change the annotation {rules.PREFIX}{annotation}.", ""
    if way is WayIn.POLICY:
        return f"Check {PROGRAM}.{chart_value} in the policy's values.", RESTART
    return (
        f"Check {chart_value} in the values of the chart or the policy that adds the sidecar,"
        " or edit the manifest.",
        "If the policy adds it, then restart the workload.",
    )
