"""`--upgrade`, `--remove` and `--check`, through the command."""

import json

import pytest
import yaml

from tests.fleet.inject.manifests import NAME, app, command, grpc, pod_of, workload

ORIGINAL = """\
# The shop.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: retail
spec:
  template:
    metadata:
      labels:
        app: shop  # for the Service
    spec:
      containers:
        - name: app
          readinessProbe:
            grpc:
              port: 8400
            periodSeconds: 5
"""


@pytest.fixture(scope="module")
def injected():
    return command(ORIGINAL, "--image=a:1", "--set=log-format=json", "--set=cache-ttl=2s").stdout


def test_removal_gives_the_same_bytes_back(injected):
    assert pod_of(yaml.safe_load(injected))["metadata"]["labels"][f"{NAME}/present"] == "true"
    done = command(injected, "--remove")
    assert done.stdout == ORIGINAL
    assert "retail/Deployment/shop: removed the sidecar" in done.stderr


def test_removal_lets_no_comment_into_a_block_scalar(injected):
    label = f'        {NAME}/present: "true"\n'
    text = injected.replace("shop  # for the Service", "|-\n          shop")
    removed = command(text.replace(label, f"{label}            # deep\n"), "--remove").stdout
    assert yaml.safe_load(removed) == yaml.safe_load(ORIGINAL)
    assert "# deep" in removed


def test_another_image_alone_changes_nothing_and_names_the_flag(injected):
    done = command(injected, "--image=a:2")
    assert done.stdout == injected
    assert "warning: retail/Deployment/shop: has the sidecar already, as a:1" in done.stderr
    assert "--upgrade" in done.stderr


def test_an_upgrade_keeps_the_earlier_flags_under_the_new(injected):
    assert command(injected, "--upgrade", "--image=a:2").stdout == injected.replace("a:1", "a:2")
    text = command(injected, "--upgrade", "--set=cacheTtl=", "--set=log-level=debug").stdout
    fresh = ["--image=a:1", "--set=log-format=json", "--set=log-level=debug"]
    assert yaml.safe_load(text) == yaml.safe_load(command(ORIGINAL, *fresh).stdout)


def test_an_upgrade_with_no_image_adds_no_sidecar():
    done = command(ORIGINAL, "--upgrade")
    assert done.stdout == ORIGINAL
    assert "to add one, give --image" in done.stderr


def test_the_audit(injected):
    plain = yaml.safe_dump(workload("DaemonSet", app()))
    fleet = "---\n".join([injected, ORIGINAL.replace("name: shop", "name: till"), plain])
    assert command(fleet, "--check", "--image=a:2", code=1).stdout == (
        "NAMESPACE  WORKLOAD         GRPC PROBES  SIDECAR  WOULD CHANGE\n"
        "retail     Deployment/shop  1            a:1      upgrade image\n"
        "retail     Deployment/till  1            -        add\n"
    )
    assert json.loads(command(injected, "--check", "--format=json").stdout)["workloads"] == [
        {"namespace": "retail", "workload": "Deployment/shop", "grpc_probes": 1}
        | {"image": "a:1", "change": "", "warnings": []}
    ]
    assert "remove" in command(injected, "--check", "--remove", code=1).stdout
    assert "would change 0 of 1" in command(ORIGINAL, "--check", "--remove").stderr


def test_what_a_controller_made_is_left_to_its_owner():
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop", "controller": True}
    made = [workload(kind, app(readinessProbe=grpc())) for kind in ("ReplicaSet", "Pod")]
    for each in made:
        each["metadata"]["ownerReferences"] = [owner]
    text = yaml.safe_dump_all(made)
    assert command(text, "--image=a:1").stdout == text
    (row,) = command(text, "--check", code=1).stdout.splitlines()[1:]
    assert "Pod/shop" in row


@pytest.mark.parametrize("kind", ["Deployment", "Pod"])
def test_what_an_operator_controls_is_left_to_the_policy(kind):
    owner = {"apiVersion": "example.test/v1", "kind": "Shop", "name": "main", "controller": True}
    found = workload(kind, app(readinessProbe=grpc()))
    found["metadata"]["ownerReferences"] = [owner]
    done = command(text := yaml.safe_dump(found), "--image=a:1")
    assert done.stdout == text
    assert "Shop/main controls it" in done.stderr
    assert "admission policy" in done.stderr
    assert command(text, "--check").stdout.count("\n") == 1

    owner["controller"] = False
    assert "changed 1 of 1" in command(yaml.safe_dump(found), "--image=a:1").stderr


@pytest.mark.parametrize("controls", [True, False])
def test_the_policy_is_not_recommended_for_a_pod_whose_owner_counts_containers(controls):
    found = workload("Pod", app(readinessProbe=grpc()))
    owner = {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "CatalogSource", "name": "a"}
    found["metadata"]["ownerReferences"] = [owner | {"controller": controls}]
    done = command(text := yaml.safe_dump(found), "--image=a:1")
    assert done.stdout == text
    assert "CatalogSource/a replaces a pod that has an added container" in done.stderr
    assert "policy" not in done.stderr


def with_metadata(text, **metadata):
    found = yaml.safe_load(text)
    found["metadata"] |= metadata
    return yaml.safe_dump(found)


BY_HELM = {"labels": {"app.kubernetes.io/managed-by": "Helm"}}
INSTANCE = {"labels": {"app.kubernetes.io/instance": "shop"}}


@pytest.mark.parametrize(
    ("marks", "tool"),
    [
        (BY_HELM, "Helm"),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}}, "Helm"),
        (BY_HELM | {"annotations": {"argocd.argoproj.io/tracking-id": "a"}}, "Argo CD"),
        ({"labels": {"argocd.argoproj.io/instance": "a"}}, "Argo CD"),
        ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
        ({"managedFields": [{"manager": "argocd-application-controller"}], **INSTANCE}, "Argo CD"),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}, **INSTANCE}, "Helm"),
        ({"labels": BY_HELM["labels"] | {"helm.toolkit.fluxcd.io/name": "a"}}, "Flux"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}, "Flux"),
    ],
)
def test_a_live_object_that_a_tool_deploys_is_warned_of(injected, marks, tool):
    warning = f"warning: retail/Deployment/shop: {tool} manages this live object"
    before, after = (with_metadata(text, uid="1", **marks) for text in (ORIGINAL, injected))
    added = command(before, "--image=a:1").stderr
    assert warning in added
    assert "kubectl get deployment shop -n retail -o yaml" in added
    assert "inject --remove | kubectl replace" in added
    assert ("--server-side=false" in added) is (tool == "Helm")
    upgraded = command(after, "--upgrade", "--image=a:2").stderr
    assert warning in upgraded
    assert ("--force-conflicts" in upgraded) is (tool == "Helm")
    assert warning in command(after, "--remove").stderr
    assert warning in command(before, "--check", code=1).stderr
    assert "warning" not in command(after, "--upgrade").stderr


@pytest.mark.parametrize("labels", [{}, BY_HELM["labels"]])
def test_the_label_that_argo_cd_2_tracks_by_is_warned_of(labels):
    live = with_metadata(ORIGINAL, uid="1", labels=INSTANCE["labels"] | labels)
    assert "Argo CD may manage this live object" in command(live, "--image=a:1").stderr


@pytest.mark.parametrize(
    "metadata",
    [
        BY_HELM,
        INSTANCE,
        {"uid": "1", "resourceVersion": "2"},
        {"uid": "1", "managedFields": [{"manager": "kubectl-client-side-apply"}], **INSTANCE},
    ],
)
def test_a_rendered_or_unmanaged_object_is_not(metadata):
    assert "warning" not in command(with_metadata(ORIGINAL, **metadata), "--image=a:1").stderr


def test_a_probe_that_was_pointed_at_the_sidecar_later_is_not_left_behind(injected):
    later = "          livenessProbe: {httpGet: {path: /healthz, port: 8099}}\n"
    text = injected.replace("          readinessProbe:", f"{later}          readinessProbe:")
    done = command(text, "--remove")
    assert done.stdout == text
    assert "livenessProbe of app asks the sidecar, and has no original" in done.stderr
    assert command(text, "--upgrade", "--image=a:2").stdout == text.replace("a:1", "a:2")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("{", "Expecting"),
        ("[]", "must be a mapping"),
        ('{"probes": 1}', "probes must be a mapping"),
        ('{"flags": {"x": "y"}}', "unknown name"),
        ('{"sleeps": {"app": "long"}}', "a whole number"),
        ('{"thresholds": {"app": {"from": "x"}}}', "a whole number"),
        ('{"empty": {"labels": NaN}}', "NaN"),
        pytest.param('{"a": ' + "9" * 5000 + "}", "a number of 5000 digits", id="long"),
        pytest.param('{"a": ' + "[" * 500 + "]" * 500 + "}", "levels deep", id="deep"),
    ],
)
def test_a_damaged_record_is_refused(injected, record, cause):
    found = yaml.safe_load(injected)
    pod_of(found)["metadata"]["annotations"][f"{NAME}/original"] = record
    done = command(yaml.safe_dump(found), "--remove", code=2)
    assert f"{NAME}/original is damaged" in done.stderr
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1
    assert not done.stdout


@pytest.mark.parametrize("flags", [["--upgrade", "--remove"], ["--image=a", "--format=json"]])
def test_flags_that_do_not_go_together(flags):
    assert not command(ORIGINAL, *flags, code=2).stdout
