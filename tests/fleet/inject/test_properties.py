"""For any pod in any spelling: `inject` changes only what it should, and can take it back."""

import copy
import json
import re

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.errors import SettingError
from sidecar.fleet.inject.pod.actions import Action
from sidecar.fleet.rules import LIVENESS_SECONDS
from tests.fleet.inject.manifests import KINDS, NAME, app, grpc, pod_of, run, tool, workload

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
TRICKY = ["yes", "0644", "1.5", "", "a: b", "#c", "é😀", "a\nb\n", " a\n\n", "---", "*a", "$(A)"]

texts = st.sampled_from(TRICKY) | st.text("ab :-'\"\n{[,\\", max_size=6)
timings = st.fixed_dictionaries(
    {},
    optional={
        "timeoutSeconds": st.sampled_from([1, 5]),
        "periodSeconds": st.sampled_from([1, 30]),
        "failureThreshold": st.sampled_from([None, 1, 60]),
    },
)
handlers = st.sampled_from(
    [
        grpc(),
        grpc(8099, "a,b"),
        tool("-addr=:8400", "-service=live"),
        tool("-addr", ":9", "-rpc-header=a: 'b' $"),
        tool("-addr=:8400", "-spiffe"),
        tool("-addr=:8400", "-tls", "-tls-ca-cert=/v/ca.crt"),
        {"tcpSocket": {"port": 1}},
    ]
)
probes = st.builds(dict.__or__, handlers, timings)


@st.composite
def workloads(draw):
    # One object in two places is written as an anchor and an alias.
    probe = st.sampled_from(draw(st.lists(probes, min_size=1, max_size=3)))
    optional = dict.fromkeys(PROBES, probe) | {"args": st.lists(texts, max_size=2)}
    mounts = st.just([{"name": "v", "mountPath": "/v"}])  # a claim, unless the pod lists it
    fields = st.fixed_dictionaries({"volumeMounts": mounts}, optional=optional)
    containers = [app(name, **draw(fields)) for name in "ab"[: draw(st.integers(1, 2))]]
    native = app("native", restartPolicy="Always", **draw(fields))
    extras = {
        "initContainers": st.sampled_from([None, [], [app("i")], [app("i"), native]]),
        "volumes": st.sampled_from([None, [], [{"name": "v", "secret": {"defaultMode": 420}}]]),
        "subdomain": texts,
        "resources": st.sampled_from([{}, {"requests": {"cpu": 1}}, {"limits": {"memory": "1G"}}]),
    }
    spec = draw(st.fixed_dictionaries({}, optional=extras))
    found = workload(draw(st.sampled_from(KINDS)), *containers, **spec)
    pod_of(found)["metadata"]["annotations"] = draw(st.none() | st.dictionaries(texts, texts))
    found["elsewhere"] = draw(st.none() | probe | st.sampled_from(containers))
    return found


def restyle(node, random, mappings, seen):
    """Give each node a style of its own, shuffle keys, and say some entries with a merge."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        if node.tag.endswith(":str"):
            node.style = random.choice([None, None, "'", '"', "|", ">"])
        return
    node.flow_style = random.random() < 0.1
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            restyle(item, random, mappings, seen)
        return
    random.shuffle(node.value)
    for _, value in node.value:
        restyle(value, random, mappings, seen)
    own = {key.value: value for key, value in node.value}
    for other, entries in mappings:
        if entries and entries.keys() <= own.keys() and random.random() < 0.3:
            kept = [(k, v) for k, v in node.value if entries.get(k.value) is not v]
            node.value = [(yaml.ScalarNode("tag:yaml.org,2002:merge", "<<"), other), *kept]
            break
    mappings.append((node, own))


def spell(found, random):
    dumper = yaml.SafeDumper(None, sort_keys=False)
    node = dumper.represent_data(found)
    restyle(node, random, [], set())
    options = {"indent": random.choice([2, 3, 4]), "width": random.choice([30, 200])}
    text = yaml.serialize(node, None, yaml.SafeDumper, allow_unicode=True, **options)
    text = text.replace("!!merge '<<'", "<<").replace("!!merge <<", "<<")
    lines = text.removesuffix("...\n").split("\n")
    for index in random.sample(range(len(lines) - 1), min(4, len(lines) - 1)):
        comment = random.choice([" ", "\n", "\n" + " " * 30]) + f"# note {index}."
        trial = [*lines[:index], lines[index] + comment, *lines[index + 1 :]]
        if loads_as("\n".join(trial), found):
            lines = trial
    return "\n".join(lines).replace("\n", random.choice(["\n", "\r\n"]))


def loads_as(text, value):
    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) == value
    except yaml.YAMLError:
        return False


def assert_it_outlasts_the_sidecar(was, now):
    """With the least threshold that does so, and never a lower one than it had."""
    old, new = (each.pop("failureThreshold", None) or 3 for each in (was, now))
    period = now.get("periodSeconds", 10)
    assert (new - 1) * period >= LIVENESS_SECONDS
    assert new == old or (new > old and (new - 2) * period < LIVENESS_SECONDS)


def assert_only_the_sidecar_differs(before, after, keep):
    """Take back what `inject` may do, and the two must be equal, in the same order."""
    before, after = (json.loads(json.dumps(each)) for each in (before, after))  # share nothing
    old, new = pod_of(before), pod_of(after)
    translatable = 0
    for key in ("initContainers", "containers"):
        theirs = [each for each in new["spec"].get(key) or [] if each["name"] != NAME]
        for was, now in zip(old["spec"].get(key) or [], theirs, strict=True):
            for probe in set(PROBES) & set(was):
                if probe == "livenessProbe" and keep == "auto":
                    continue
                if "tcpSocket" not in was[probe] and "-spiffe" not in str(was[probe]):
                    translatable += 1
                    assert now[probe].pop("httpGet")["port"] in (8099, 8100)
                    del was[probe]["grpc" if "grpc" in was[probe] else "exec"]
                    if probe == "livenessProbe":
                        assert_it_outlasts_the_sidecar(was[probe], now[probe])
    added = [each for each in new["spec"].get("initContainers") or [] if each["name"] == NAME]
    assert len(added) == min(translatable, 1)
    if added:
        new["spec"]["initContainers"].remove(added[0])
        del new["metadata"]["labels"][f"{NAME}/present"]
        del new["metadata"]["annotations"][f"{NAME}/original"]
        mounted = [each["name"] for each in added[0]["volumeMounts"]]
        volumes = new["spec"]["volumes"]
        assert "v" not in mounted or volumes[0]["name"] != "v"  # never the whole Secret
        while volumes and volumes[-1]["name"].startswith(NAME):
            assert volumes.pop()["name"] in mounted
    if "SIDECAR_CONFIG" in str(added):
        del new["metadata"]["annotations"][f"{NAME}/config"]
    for each in (old, new):
        for part, key in (
            ("spec", "initContainers"),
            ("spec", "volumes"),
            ("metadata", "annotations"),
            ("metadata", "labels"),
        ):
            if not each[part].get(key):
                each[part].pop(key, None)
    assert after == before
    assert list(new["spec"]) == list(old["spec"])
    return bool(added)


keeps = st.sampled_from(["auto", "false"])


@settings(max_examples=100)
@given(st.lists(workloads(), min_size=1, max_size=2), keeps, st.randoms(use_true_random=True))
def test_yaml(objects, keep, random):
    before = [spell(copy.deepcopy(each), random) for each in objects]
    output = run("---\n".join(before), keep_liveness=keep).data
    assert run(output, keep_liveness=keep).data == output
    after = re.split(r"(?m)^---\n", output.decode())
    for found, old, new in zip(objects, before, after, strict=True):
        assert yaml.safe_load(old) == found
        if not assert_only_the_sidecar_differs(yaml.safe_load(old), yaml.safe_load(new), keep):
            assert new == old
        assert comments(new) == comments(old)


def comments(text):
    return re.findall(r"# note \d+\.", text if isinstance(text, str) else text.decode())


flags = st.fixed_dictionaries(
    {},
    optional={
        "keep-liveness": st.sampled_from(["true", "false", "auto"]),
        "liveness-require": st.just("serving"),
        "native": st.sampled_from(["true", "false"]),
        "log-format": st.sampled_from(["text", "json"]),
        "service": st.sampled_from(["", "a,b"]),
        "ca-secret": st.just("roots"),
        "cpu-limit": st.sampled_from(["1", "none"]),
        "run-as-user": st.just("none"),
        "pre-stop-sleep": st.sampled_from(["0", "7"]),
    },
)


@st.composite
def annotated_workloads(draw):
    """Some ask for a sleep, and some for probes that their app lacks or has in another form."""
    found = draw(workloads())
    template, asked = pod_of(found), {}
    spec = template["spec"]
    if draw(st.booleans()):
        asked["pre-stop-sleep"] = draw(st.sampled_from(["0", "5", "10s"]))
    if draw(st.booleans()):
        names = st.lists(st.sampled_from(["startup", "readiness", "liveness"]), min_size=1)
        asked |= {
            "target": draw(st.sampled_from([":8400", "$(POD_IP):8400"])),
            "probes": ",".join(draw(names)),
        }
        spec.pop("initContainers", None)
        nulls = dict.fromkeys(draw(st.sets(st.sampled_from(PROBES), max_size=1)))
        spec["containers"] = [spec["containers"][0] | nulls]
    hook = {"exec": {"command": ["true"]}}
    lifecycles = [None, {}, {"preStop": None}, {"preStop": hook}, {"postStart": hook}]
    lifecycle = st.fixed_dictionaries({}, optional={"lifecycle": st.sampled_from(lifecycles)})
    spec["containers"] = [each | draw(lifecycle) for each in spec["containers"]]
    grace = {"terminationGracePeriodSeconds": st.sampled_from([None, 0, 30, 60])}
    spec |= draw(st.fixed_dictionaries({}, optional=grace))
    if asked:
        annotations = {f"{NAME}/{name}": text for name, text in asked.items()}
        template["metadata"]["annotations"] = annotations
    return found


@settings(max_examples=100)
@given(annotated_workloads(), flags, flags, st.booleans(), st.randoms(use_true_random=True))
def test_remove_undoes_and_upgrade_is_a_fresh_injection(found, first, second, as_json, random):
    original = (
        json.dumps(found, indent=1, ensure_ascii=False)
        if as_json
        else spell(copy.deepcopy(found), random)
    )
    injected = run(original, **first).data
    if random.random() < 0.5 and not as_json:  # as another tool may write it out again
        injected = spell(yaml.safe_load(injected), random).encode()
    upgraded = run(injected, action=Action.UPGRADE, image="new:2", **second).data
    earlier = first if yaml.safe_load(injected) != found else {}
    fresh = run(original, image="new:2", **earlier | second).data
    assert yaml.safe_load(upgraded) == yaml.safe_load(fresh)
    for text in (injected, upgraded):
        removed = run(text, action=Action.REMOVE).data
        assert yaml.safe_load(removed) == found
        assert comments(removed) == comments(text) == comments(injected)


@settings(max_examples=50)
@given(workloads(), st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_json(found, indent, ensure_ascii):
    before = json.dumps(found, indent=indent, ensure_ascii=ensure_ascii).encode()
    output = run(before).data
    assert run(output).data == output
    assert assert_only_the_sidecar_differs(found, json.loads(output), "auto") or output == before


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_wrong_value_anywhere_is_refused_or_carried_along():
    flags = ["-addr=unix:/$(A)/s", "-tls", "-tls-ca-cert=/w/ca", "-rpc-header=a: $(B)"]
    container = app(
        env=[{"name": "A", "value": "v"}, {"name": "B", "valueFrom": {"fieldRef": {}}}],
        ports=[{"name": "a", "containerPort": 1}],
        volumeMounts=[
            {"name": "v", "mountPath": "/v", "subPathExpr": "$(A)"},
            {"name": "v", "mountPath": "/w"},
        ],
        securityContext={"runAsUser": 1},
        livenessProbe=tool(*flags, periodSeconds=1, timeoutSeconds=2),
        readinessProbe=grpc(1, "a"),
    )
    volumes = [{"name": "v", "projected": {"sources": [{"secret": {"items": [{"path": "ca"}]}}]}}]
    found = workload(
        "CronJob",
        container,
        volumes=volumes,
        annotations={"checks": "[]", "keep-liveness": "false"},
    )
    outcomes = set()
    for parent, key in list(places(found)):
        right = parent[key]
        for parent[key] in (None, "", "\ud800\0", -1, 10**30, 0.5, True, [], [[]], {}, {"a": {}}):
            try:
                output = run(json.dumps(found)).data
            except SettingError as error:
                outcomes.add(str(error).startswith("in.yaml:1: document 1: "))
            else:
                outcomes.add(run(output).data == output and "written")
        parent[key] = right
    assert outcomes == {True, "written"}
