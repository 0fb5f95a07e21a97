"""A pod, or a template of one, in; the same with the sidecar out. Nothing is changed in place."""

from collections.abc import Sequence
from typing import Any

from sidecar.errors import SettingError
from sidecar.fleet.inject.options import InjectOptions, from_annotations
from sidecar.fleet.inject.pod import container, handlers, parts, ports, pre_stop, record
from sidecar.fleet.inject.pod.risks import checks_risks, pod_risks
from sidecar.fleet.inject.probes import liveness
from sidecar.fleet.inject.probes.lent_volumes import WithheldError
from sidecar.fleet.inject.probes.listed import list_probes, other_clients
from sidecar.fleet.inject.probes.mounts import Access, mount_of
from sidecar.fleet.inject.probes.plan import Plan, make_plan
from sidecar.fleet.inject.probes.questions import (
    balancer_questions,
    questions_of,
    sidecar_position,
)
from sidecar.fleet.inject.probes.secrets import Mounted, mount_secrets
from sidecar.fleet.inject.probes.translate import ProbeQuestion
from sidecar.fleet.kubernetes.fields import (
    Field,
    Note,
    UncertainError,
    with_entry,
    with_metadata,
)
from sidecar.fleet.kubernetes.pods import Site, grpc_sites
from sidecar.fleet.rules import CONFIG_ANNOTATION, PREFIX


def add_sidecar(pod: Field, owner: Field, flags: InjectOptions, notes: list[Note]) -> Any:
    """The pod's own value if there is nothing to do. Raises ManifestError."""
    if is_opted_out(pod, owner, flags):
        notes.append(Note(owner.path, "is opted out"))
        return pod.value
    annotated = from_annotations(owner, pod)
    try:
        injected = _inject(pod, owner, flags | annotated, annotated, notes)
    except WithheldError as error:
        notes.append(owner.warning(f"stays as it is: {error}"))
        return pod.value
    except (SettingError, UncertainError) as error:
        holder = pod if from_annotations(pod) else owner
        raise holder["metadata"]["annotations"].error(str(error)) from None
    if injected is None:
        return pod.value
    written = record.describe(pod, injected, flags)
    return record.attach(injected, written, parts.checksum(injected, written))


def is_opted_out(pod: Field, owner: Field, flags: InjectOptions) -> bool:
    """It reads one annotation alone, so that opting out works whatever the others say."""
    return not (flags | from_annotations(owner, pod, only="inject")).get("inject", True)


def _inject(
    pod: Field, owner: Field, options: InjectOptions, annotated: InjectOptions, notes: list[Note]
) -> Field | None:
    """None if the pod stays as it is."""
    opted_in = "target" in options
    if "probes" in annotated and not opted_in:
        raise SettingError(f"probes needs the app's address too; give it in {PREFIX}target")
    spec, listed = list_probes(pod["spec"], options)
    notes += other_clients(spec, listed, options)
    grpc = list(grpc_sites(spec))
    if not grpc and not opted_in:
        if annotated:
            text = f"has no gRPC probe; to opt in, set {PREFIX}target and {PREFIX}probes"
            notes.append(owner.warning(text))
        return None
    if why := _obstacle(spec, options):
        notes.append(owner.warning(f"stays as it is: {why}"))
        return None
    options, secrets = mount_secrets(pre_stop.with_drain_delay(options))
    grpc = liveness.without_kept_liveness(grpc, listed, options, notes)
    questions, access = questions_of(spec, grpc, listed, options, notes)
    if not questions and not opted_in:
        return None
    if "image" not in options:
        notes.append(spec.warning("has no sidecar to upgrade; to add one, give --image"))
        return None
    return _assemble(pod, spec, questions, options, access, secrets, notes)


def _assemble(
    pod: Field,
    spec: Field,
    questions: Sequence[ProbeQuestion],
    options: InjectOptions,
    access: Access,
    secrets: Sequence[Mounted],
    notes: list[Note],
) -> Field:
    """`spec` is the pod's, with any probes that the annotation `probes` adds."""
    plan = _plan(spec, questions, options, access, secrets)
    volumes, mounts = container.storage(plan, access, secrets)
    sidecar = container.sidecar(plan, options, access, questions, mounts)

    notes.append(Note(spec.path, f"added the sidecar, on port {plan.config.listen.port}"))
    spec = handlers.point_at_sidecar(spec, questions, plan, options, notes)
    spec = liveness.outlast_sidecar(spec, [each.site for each in questions], notes)
    if options.get("keep-liveness") is True:
        spec = handlers.mend_kept_liveness(spec, plan.config, notes)
    spec = pre_stop.add_sleep(spec, options.get("pre-stop-sleep", 0), notes)
    spec = _with_container(spec, sidecar, [each.site for each in questions])
    spec = _with_volumes(spec, volumes)
    risks = pod_risks(pod["spec"], spec, plan.config, access.user.get("runAsUser"))
    notes += map(spec.warning, [*risks, *checks_risks(questions, options)])
    return _with_spec(pod, spec, plan)


def _obstacle(spec: Field, options: InjectOptions) -> str:
    """Why the sidecar cannot run in this pod, if it cannot."""
    if "windows" in (spec["os"]["name"].value, spec["nodeSelector"]["kubernetes.io/os"].value):
        return "the sidecar does not run on Windows"
    if not options.get("native", True) and spec["restartPolicy"].text() not in ("", "Always"):
        return "with native false the pod would never end"
    return ""


def _plan(
    spec: Field,
    questions: Sequence[ProbeQuestion],
    options: InjectOptions,
    access: Access,
    secrets: Sequence[Mounted],
) -> Plan:
    """It also adds to `access` the files that annotations name."""
    apps = spec["containers"].items()
    if not apps:
        raise spec["containers"].error("a pod needs containers")
    questions = questions or balancer_questions(apps[0], options)
    plan = make_plan(questions, options, f":{ports.free_port(spec, options, questions)}")
    ports.check_listeners(plan.config, spec)
    lenders = [questions[0].site.container, *apps, *access.earlier]
    sidecar = Field({"volumeMounts": [each.mount for each in secrets]})
    for file in plan.config.files():
        if file.path not in access.paths and not mount_of(file.path, sidecar):
            lender = next((each for each in lenders if mount_of(file.path, each)), lenders[0])
            access.borrow(file, lender, movable=False)
    return plan


def _with_container(spec: Field, sidecar: dict[str, Any], probed: Sequence[Site]) -> Field:
    is_native = "restartPolicy" in sidecar
    if not is_native:
        containers = [*spec["containers"].value, sidecar]
        return Field(spec.mapping() | {"containers": containers}, spec.path)
    inits = [each.value for each in spec["initContainers"].items()]
    inits.insert(sidecar_position(spec, probed), sidecar)
    return Field(with_entry(spec.mapping(), "initContainers", inits, "containers"), spec.path)


def _with_volumes(spec: Field, own: Sequence[Mounted]) -> Field:
    """One that is there already, as `--remove` may leave it, is used again."""
    present = {each["name"].text(): each for each in spec["volumes"].items()}
    added = []
    for volume in (each.volume for each in own):
        if (same_name := present.get(volume["name"])) is None:
            added.append(volume)
        elif parts.essence(same_name.value) != parts.essence(volume):
            raise same_name.error("the sidecar needs this volume's name; rename the volume")
    if not added:
        return spec
    volumes = [each.value for each in spec["volumes"].items()] + added
    return Field(spec.mapping() | {"volumes": volumes}, spec.path)


def _with_spec(pod: Field, spec: Field, plan: Plan) -> Field:
    pod = with_metadata(Field(pod.mapping() | {"spec": spec.value}), "labels", container.LABEL)
    if plan.file:
        return with_metadata(pod, "annotations", {CONFIG_ANNOTATION: plan.file})
    return pod
