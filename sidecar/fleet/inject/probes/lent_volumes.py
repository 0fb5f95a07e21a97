"""The least part of one of the app's volumes that holds the files which the sidecar needs.

A Secret that has the CA's certificate often has the server's key too. So where the kubelet fills
a volume from keys, the sidecar gets a volume of its own with only the keys that are named. The
kubelet keeps that volume up to date, which it would not do for a `subPath` mount of each file.
Its files have the default mode, so the sidecar can read them as its own user.

Any other volume is lent by the folder, with `subPath`. A single file would not do, since the
sidecar would go on seeing the old one after the app had replaced it.

The kubelet creates a missing `subPath` as root, with the mode of the volume's top, and the sidecar
starts before the app. An app of another user could then not change that folder's mode or owner, and
on most claims could not write to it. So a folder is not lent where such an app may have to make it.
"""

import posixpath
from collections.abc import Collection
from typing import Any

from sidecar.fleet.kubernetes.fields import Field, UncertainError
from sidecar.parsing.text import quote

_KEYED = ("secret", "configMap", "downwardAPI", "projected")
_MAY_BE_OPTIONAL = ("secret", "configMap")


class WithheldError(UncertainError):
    """A probe is understood, but the sidecar would need more than it is given unasked."""


def has_keys(volume: Field) -> bool:
    return any(volume[kind] for kind in _KEYED)


def only_keys(volume: Field, paths: Collection[str] | None) -> dict[str, Any]:
    """The source of a volume with just these files of `volume`, or with all of them for None.

    Raises UncertainError.
    """
    kind = next(kind for kind in _KEYED if volume[kind])
    if kind == "projected":
        sources = [entry for each in volume[kind]["sources"].items() for entry in each.entries()]
    else:
        sources = [(kind, volume[kind])]
    sources = [(name, source) for name, source in sources if source]
    given: dict[int, list[str]] = {}
    for path in sorted(paths or ()):
        given.setdefault(_source_of(path, sources, volume["name"].text()), []).append(path)
    narrowed = [
        {name: _narrowed(name, source, given.get(index))}
        for index, (name, source) in enumerate(sources)
        if paths is None or index in given
    ]
    return {kind: {"sources": narrowed}} if kind == "projected" else narrowed[0]


def _source_of(path: str, sources: list[tuple[str, Field]], volume: str) -> int:
    """The index of the source that gives this file."""
    for index, (_, source) in enumerate(sources):
        if path in _listed_paths(source):
            return index
    whole = [
        index
        for index, (name, source) in enumerate(sources)
        if name in _MAY_BE_OPTIONAL and not source["items"].items()
    ]
    if not whole or not path or "/" in path or path.startswith(".."):
        raise UncertainError(f"the volume {quote(volume)} has no key for the file {quote(path)}")
    if len(whole) > 1:
        raise WithheldError(
            f"several sources of the volume {quote(volume)} may hold {quote(path)}, and the sidecar"
            " is to get only that key; list the key under the items of its source"
        )
    return whole[0]


def _listed_paths(source: Field) -> list[str]:
    """A source lists its files under `items`, or names them itself, as a token's does."""
    own = [each for key, each in source.entries() if key == "path" or key.endswith("Path")]
    return [_plain(each) for each in (*own, *(item["path"] for item in source["items"].items()))]


def _plain(path: Field) -> str:
    return posixpath.normpath(path.text())


def _narrowed(name: str, source: Field, paths: list[str] | None) -> dict[str, Any]:
    new = {key: value for key, value in source.mapping().items() if key != "defaultMode"}
    if items := source["items"].items():
        new["items"] = [
            {key: value for key, value in item.mapping().items() if key != "mode"}
            for item in items
            if paths is None or _plain(item["path"]) in paths
        ]
    elif paths and name in _MAY_BE_OPTIONAL:
        # A key that is missing must fail the probe, as it did, and not keep the pod from starting.
        new |= {"items": [{"key": path, "path": path} for path in paths], "optional": True}
    return new


def outermost_folders(paths: Collection[str]) -> list[str]:
    """The folders of these relative paths, less those that lie in another. The top is empty."""
    folders = {posixpath.dirname(path) for path in paths}
    if "" in folders:
        return [""]
    return sorted(each for each in folders if not any(each.startswith(f"{x}/") for x in folders))
