"""Writes the keys of a pod's parts into the policy chart's values.schema.json.

The API server judges the sidecar's values when Helm offers it the chart's PodTemplate. But under
Helm 3 it only warns of an unknown key, which would then break the policy. So the chart's schema
lists the keys, and nothing else. They come from an API server's own OpenAPI document:

    kubectl get --raw /openapi/v3/api/v1 | python -m tools.generate_pod_keys
"""

import json
import sys
from typing import Any

from tools.generate import POLICY

Schema = dict[str, Any]

SCHEMA = POLICY / "values.schema.json"

_PARTS = {
    "securityContext": ("Container", "securityContext"),
    "extraEnv": ("Container", "env"),
    "extraEnvFrom": ("Container", "envFrom"),
    "extraVolumeMounts": ("Container", "volumeMounts"),
    "extraVolumes": ("PodSpec", "volumes"),
}
"""The library's values that go into a pod as they are, and the field that each becomes."""


def schema(openapi: Schema) -> str:
    """The file's own content, but for the library's values and the definitions."""
    types = openapi["components"]["schemas"]
    definitions: Schema = {}

    def keys(field: Schema) -> Schema:
        if "items" in field:
            each = keys(field["items"])
            return each and {"items": each}
        if "allOf" not in field:
            return {}
        name = field["allOf"][0]["$ref"].rpartition("/")[2]
        if "properties" not in types[name]:
            return {}
        short = name.rpartition(".")[2]
        properties = {key: keys(each) for key, each in types[name]["properties"].items()}
        definitions[short] = {"additionalProperties": False, "properties": properties}
        return {"$ref": f"#/definitions/{short}"}

    found = json.loads(SCHEMA.read_text())
    found["properties"]["grpc-health-sidecar"]["properties"] = {
        value: keys(types[f"io.k8s.api.core.v1.{holder}"]["properties"][field])
        for value, (holder, field) in _PARTS.items()
    }
    found["definitions"] = dict(sorted(definitions.items()))
    return json.dumps(found, indent=2) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(schema(json.load(sys.stdin)))
