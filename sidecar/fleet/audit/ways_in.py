"""How a pod got its sidecar, and so where a fix has to be made."""

import re
from collections.abc import Mapping
from enum import Enum, auto

from sidecar.fleet import rules
from sidecar.fleet.kubernetes.fields import Field
from sidecar.parsing.flags import PROGRAM
from sidecar.parsing.text import unquote

_POLICYS_CHECK = re.compile(r'\{"name": "[a-z0-9-]+\.(startup|readiness|liveness)", "probes": "')
"""Only the policy writes a check of the config annotation in this form."""


class WayIn(Enum):
    POLICY = auto()
    INJECT = auto()
    OTHER = auto()
    """The library chart, 0.1.0's `inject`, a hand, or the policy where it converted no probe."""


def way_in(pod: Field) -> WayIn:
    annotations = pod["metadata"]["annotations"]
    if annotations[rules.RECORD_ANNOTATION]:
        return WayIn.INJECT
    if _POLICYS_CHECK.search(annotations[rules.CONFIG_ANNOTATION].text()):
        return WayIn.POLICY
    return WayIn.OTHER


def own_annotations(pod: Field) -> Mapping[str, str]:
    """Those under the project's prefix, by their folded names."""
    annotations = pod["metadata"]["annotations"]
    return {
        rules.fold(key.removeprefix(rules.PREFIX)): unquote(str(value))
        for key, value in annotations.mapping().items()
        if key.startswith(rules.PREFIX)
    }


def how_to_set(pod: Field, annotation: str, chart_value: str) -> str:
    """A sentence on where to change something that has an annotation and a value of the charts."""
    way = way_in(pod)
    is_annotated = rules.fold(annotation) in own_annotations(pod)
    if way is WayIn.INJECT and is_annotated:
        return f"Change the annotation {rules.PREFIX}{annotation}, and run `inject --upgrade`."
    if way is WayIn.INJECT:
        flag = "--image IMAGE" if annotation == "image" else f"--set {annotation}=VALUE"
        return f"Run the manifest through `inject --upgrade {flag}`, and deploy it."
    if is_annotated:
        return f"Change the annotation {rules.PREFIX}{annotation}."
    if way is WayIn.POLICY:
        return f"Check {PROGRAM}.{chart_value} in the policy's values, then restart the workload."
    return f"Set {chart_value} in the values of the chart that adds it, or edit the manifest."
