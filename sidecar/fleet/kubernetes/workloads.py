"""The kinds of object that hold a pod, and how an object is named in a report."""

from typing import NamedTuple

from sidecar.fleet.kubernetes.fields import Field
from sidecar.fleet.rules import STRICT_OWNERS
from sidecar.parsing.text import escape

_TEMPLATE = ("spec", "template")
POD_AT: dict[tuple[str, str], tuple[str, ...]] = {
    ("", "Pod"): (),
    ("", "ReplicationController"): _TEMPLATE,
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "StatefulSet"): _TEMPLATE,
    ("apps", "DaemonSet"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    ("argoproj.io", "Rollout"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
}
"""Where the pod or its template is, by API group and kind."""


class ObjectName(NamedTuple):
    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return escape("/".join(filter(None, self))[:300])


def api_group(version: str) -> str:
    """Empty for the core group, whose apiVersion is `v1`."""
    return version.rpartition("/")[0]


def controller_of(found: Field) -> Field | None:
    """The owner reference of whatever made this object and keeps it up to date."""
    for owner in found["metadata"]["ownerReferences"].items():
        if owner["controller"].value is True:
            return owner
    return None


def strict_owner_of(pod: Field) -> Field | None:
    """The reference to an owner that would replace this pod if it had the sidecar.

    OLM does so to a catalog's pod, and some of its releases do not mark themselves `controller`.
    """
    for owner in pod["metadata"]["ownerReferences"].items():
        if (api_group(owner["apiVersion"].text()), owner["kind"].text()) in STRICT_OWNERS:
            return owner
    return None
