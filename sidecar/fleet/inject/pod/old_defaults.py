"""What `--upgrade` does where a record is from a release that had other rules for probes.

Up to 0.3.0, liveness was converted by default, a `grpc:` probe was asked on localhost, and some
probes were converted that are now left. Injecting such a pod's original afresh would change what
its probes do, though nobody asked for that.
"""

from collections.abc import Collection

from sidecar.core.vocabulary import Probe
from sidecar.fleet.inject.options import InjectOptions
from sidecar.fleet.inject.pod.record import InjectionRecord
from sidecar.fleet.kubernetes.fields import Field, Note
from sidecar.fleet.kubernetes.pods import (
    Site,
    answers_liveness,
    find_sidecar,
    mentions_tool,
    sites_asking,
)
from sidecar.fleet.rules import PREFIX

_STILL_CONVERTED = (
    "liveness still asks the sidecar, as if by --no-keep-liveness; to give the app its own"
    " liveness probe back, upgrade with --set keep-liveness=auto"
)
_POD_ADDRESS = (
    "a converted grpc: probe now asks the pod's address, as the kubelet does, and not localhost;"
    f" if the app listens only on loopback, annotate the pod with {PREFIX}target: localhost:PORT"
)
_ONLY_THE_CONTAINER = (
    "this release would not convert the {}, so the sidecar keeps its probes, mounts and user as"
    " they are; follow the warning above, and upgrade again"
)


def carried_over(
    pod: Field,
    sidecar: Field,
    written: InjectionRecord,
    decided: Collection[str],
    notes: list[Note],
) -> InjectOptions:
    """The flags that stand for the old defaults. `decided` names the options that the user gives.

    Localhost is not among them: it passed an app that nothing could reach, so it only gets a note.
    """
    handlers = [handler for probes in written.probes.values() for handler in probes.values()]
    if "target" not in decided and any("grpc" in handler for handler in handlers):
        notes.append(Note(sidecar.path, _POD_ADDRESS, warning=True, common=True))
    if "keep-liveness" in {*decided, *written.flags} or not answers_liveness(sidecar, pod["spec"]):
        return {}
    notes.append(Note(sidecar.path, _STILL_CONVERTED, common=True))
    return {"keep-liveness": False}


def dropped_probe(
    pod: Field, sidecar: Field, written: InjectionRecord, new: Field, options: InjectOptions
) -> Note | None:
    """A warning, if a probe that should go on asking the sidecar does not in the `new` pod.

    Its original may no longer work, since the tool may have been taken out of the app's image.
    """
    new_sidecar = find_sidecar(new["spec"])
    still = {site.label for site in sites_asking(new_sidecar, new["spec"])} if new_sidecar else ()
    for site in sites_asking(sidecar, pod["spec"]):
        if site.label not in still and _is_still_wanted(site, written, options):
            return sidecar.warning(_ONLY_THE_CONTAINER.format(site.label))
    if new_sidecar is None and "target" in options and options.get("inject", True):
        return sidecar.warning(_ONLY_THE_CONTAINER.format("pod"))  # a balancer may ask it
    return None


def _is_still_wanted(site: Site, written: InjectionRecord, options: InjectOptions) -> bool:
    if not options.get("inject", True):
        return False
    if site.probe is Probe.LIVENESS and options.get("keep-liveness") is not False:
        return False
    original = Field(written.probes.get(site.name, {}).get(site.probe, {}))
    if original["grpc"] or mentions_tool(original["exec"]["command"]):
        return True
    return site.probe in options.get("probes", "")
